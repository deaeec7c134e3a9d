"""Prints each kind of result as text for the terminal."""

import functools
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fondue_tf.errors import listing
from fondue_tf.prose import columns, sentences
from fondue_tf.prose.sentences import NO_BOUND, plain
from fondue_tf.records import (
    DimensionResult,
    Evaluation,
    OutputResult,
    PrepareResult,
    SearchResult,
    SweepResult,
    TrainResult,
    files,
)
from fondue_tf.records.inspection import Inspection
from fondue_tf.records.results import ExportResult, ReportResult


@functools.singledispatch
def show(result: object, out: Console) -> None:
    """Print a result."""
    raise TypeError(f"No way to show a {type(result).__name__}.")


@show.register
def _show_dimension(result: DimensionResult, out: Console) -> None:
    error = "" if result.standard_error is None else f" ± {result.standard_error:.2f}"
    out.print(f"Intrinsic dimension: {result.dimension:.2f}{error}", style="bold")
    out.print(
        f"By {result.estimator}, on {result.n_samples:,} distinct rows of {result.n_features:,} "
        f"values; {result.n_duplicates:,} duplicates dropped."
    )
    if result.mle is not None:
        out.print(f"The plain MLE reads {result.mle:.2f}.")
    if result.scales:
        cells = ("{n_neighbors}", "{distance:.4g}", "{dimension:.2f} ± {standard_error:.2f}")
        rows = [[cell.format(**scale) for cell in cells] for scale in result.scales]
        out.print(_table(["neighbours", "distance", "dimension"], rows))
    if result.advice:
        out.print(result.advice)
    if result.output and result.local is not None:
        out.print(f"Each row's dimension: {plain(result.output)}")
    if result.plot:
        out.print(f"Plot: {plain(result.plot)}")


@show.register
def _show_inspection(result: Inspection, out: Console) -> None:
    out.print(columns.summary(result), style="bold")
    if result.columns:
        table, more = columns.column_table(result)
        out.print(_table_of_words(*table), soft_wrap=False)
        for sentence in more:
            out.print(sentence)
    if result.skipped:
        out.print(_table_of_words(*columns.skip_table(result)), soft_wrap=False)
    for sentence in columns.held_out(result):
        out.print(sentence)


@show.register
def _show_prepared(result: PrepareResult, out: Console) -> None:
    out.print(plain(result.description))
    out.print(f"Prepared in {plain(result.path)}" if result.path else "It needs no preparing.")


@show.register
def _show_training(result: TrainResult, out: Console) -> None:
    for number, sentence in enumerate(sentences.training(result)):
        out.print(sentence, style=None if number else "bold")
    _show_ending(result, f"{result.latent_dim} latents", out)


@show.register
def _show_export(result: ExportResult, out: Console) -> None:
    inputs = plain(listing(result.inputs))
    out.print(
        f"Wrote {plain(result.output)}, which gives {result.latent_dim} latents from {inputs}"
    )


@show.register
def _show_output(result: OutputResult, out: Console) -> None:
    what = "images" if result.output.lower().endswith(".png") else "rows"
    out.print(f"Wrote {result.n_rows:,} {what} to {plain(result.output)}")


@show.register
def _show_evaluation(result: Evaluation, out: Console) -> None:
    spread = "" if result.loss_sd is None else f" ± {result.loss_sd:.2f}"
    out.print(f"Loss: {result.loss:.2f}{spread} nats, on {result.n_samples:,} rows", style="bold")
    out.print(f"That is reconstruction {result.reconstruction:.2f} plus KL {result.kl:.2f}.")
    if not result.is_bound:
        out.print(NO_BOUND)
    if result.log_likelihood is not None:
        out.print(
            f"Log-likelihood: {result.log_likelihood:.2f}, from {result.importance_samples:,} "
            f"samples of the {result.proposal} for each row"
        )
    types = ", ".join(f"{count} {name}" for name, count in result.variable_types.items())
    out.print(f"Latents: {types}")
    if result.latent_kl:
        each = " ".join(f"{kl:.2f}" for kl in result.latent_kl)
        out.print(f"In use: {result.informative_dim}. The KL of each: {each}")
    if result.macro_f1 is not None:
        out.print(f"Downstream macro-F1: {result.macro_f1:.3f}")
    for number, (near, linear) in enumerate(
        zip(result.factor_r2 or (), result.factor_linear_r2 or (), strict=True)
    ):
        if near is not None:
            out.print(f"Factor {number}: R² {near:.2f} by neighbours, {linear:.2f} by a linear map")
    for name, score in (
        ("MIG", result.mig),
        ("DCI disentanglement", result.dci),
        ("DCI completeness", result.dci_completeness),
    ):
        if score is not None:
            out.print(f"{name}: {score:.3f}")
    for name, dimension in (result.layer_dimensions or {}).items():
        out.print(f"Dimension of {plain(name)}: {dimension:.2f}")


@show.register
def _show_report(result: ReportResult, out: Console) -> None:
    out.print(f"Wrote {plain(result.output)}")


@show.register
def _show_sweep(result: SweepResult, out: Console) -> None:
    out.print(sentences.tally(result.runs), style="bold")
    for row in result.runs:
        if row["advice"]:
            out.print(plain(f"{row['run']} is {row['status']}: {row['advice']}"))
    out.print(f"Table: {plain(result.output)}")
    _show_folder(result.run_dir, out)


@show.register
def _show_search(result: SearchResult, out: Console) -> None:
    if loadings := sentences.loadings_table(result):
        out.print(_table(*loadings))
        out.print(f"These are the major loadings of at least {sentences.SALIENT}, after varimax.")
    out.print(_table(*(sentences.seed_table if result.runs else sentences.trial_table)(result)))
    out.print(sentences.headline(result), style="bold")
    for sentence in sentences.explanation(result):
        out.print(sentence)
    if result.trained and result.trained.status == "ok":
        out.print(
            f"The model of that size, after {result.trained.train_steps:,} steps, has a held-out "
            f"loss of {result.trained.loss:.2f} nats."
        )
    count = result.models_trained
    _show_ending(result, f"{count} model{'s' * (count != 1)}" if count else "", out)


def _table(titles: list[str], rows: list[list[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for title in titles:
        table.add_column(title, justify="right")
    for row in rows:
        table.add_row(*row)
    return table


def _table_of_words(titles: list[str], rows: list[list[str]]) -> Table:
    """Return a table whose sentences wrap. Nothing in it is cut short."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for title in titles:
        table.add_column(title, overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    return table


def _show_ending(result: SearchResult | TrainResult, what: str, out: Console) -> None:
    spent = f" Trained {what}: {result.train_steps:,} steps in {result.seconds:.0f} s."
    out.print(f"Status: {result.status}.{spent if what else ''}")
    if result.advice:
        out.print(result.advice)
    _show_folder(result.run_dir, out)


def _show_folder(run_dir: str | None, out: Console) -> None:
    if run_dir:
        out.print(f"Run folder: {plain(run_dir)}")
        out.print(f"Evidence: {plain(Path(run_dir) / files.REPORT)}")
