"""Results, for people."""

import functools

from rich import box
from rich.console import Console
from rich.table import Table

from fondue_tf.cli.terminal import plain
from fondue_tf.records import (
    DimensionResult,
    Evaluation,
    OutputResult,
    PrepareResult,
    SearchResult,
    TrainResult,
)

_NO_BOUND = "This loss is not a bound on the likelihood, and can't be compared with other models'."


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


@show.register
def _show_prepared(result: PrepareResult, out: Console) -> None:
    out.print(plain(result.description))
    out.print(f"Prepared in {plain(result.path)}" if result.path else "It needs no preparing.")


@show.register
def _show_training(result: TrainResult, out: Console) -> None:
    if result.status == "ok":
        out.print(f"Held-out loss: {result.loss:.2f} nats", style="bold")
        out.print(f"That is reconstruction {result.reconstruction:.2f} plus KL {result.kl:.2f}.")
        if not result.is_bound:
            out.print(_NO_BOUND)
    _show_ending(result, f"{result.latent_dim} latents", out)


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
        out.print(_NO_BOUND)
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
    for name, dimension in (result.layer_dimensions or {}).items():
        out.print(f"Dimension of {plain(name)}: {dimension:.2f}")


@show.register
def _show_search(result: SearchResult, out: Console) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for title in ("size", "mean dim", "sampled dim", "gap", "passes", "in use", "loss", "seconds"):
        table.add_column(title, justify="right")
    for trial in result.trials:
        table.add_row(
            str(trial.latent_dim),
            *(_cell(x, ".2f") for x in (trial.mean_dimension, trial.sampled_dimension, trial.gap)),
            "yes" if trial.passed else "no",
            _cell(trial.informative_dim, "d"),
            _cell(trial.loss, ".1f"),
            _cell(trial.seconds, ".1f"),
            style="bold" if trial.latent_dim == result.latent_dim else None,
        )
    out.print(table)
    out.print(
        f"The data's dimension is {result.data_dimension:.2f}. A size passes if its gap is at "
        f"most {result.max_gap:.2f}."
    )
    if result.status == "ok":
        out.print(
            f"Latent size: {result.latent_dim} ({result.informative_dim} in use)", style="bold"
        )
    else:
        arrived = f" The search ended at {result.latent_dim}." if result.latent_dim else ""
        out.print(f"No answer that can be trusted.{arrived}", style="bold")
    count = result.models_trained
    _show_ending(result, f"{count} model{'s' * (count != 1)}", out)


def _show_ending(result: SearchResult | TrainResult, what: str, out: Console) -> None:
    out.print(
        f"Status: {result.status}. Trained {what}: {result.train_steps:,} steps in "
        f"{result.seconds:.0f} s."
    )
    if result.advice:
        out.print(result.advice)
    out.print(f"Run folder: {plain(result.run_dir)}")


def _cell(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)
