"""The page of a search or a training."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fondue_tf.prose import columns, sentences
from fondue_tf.records import SearchResult, TrainResult, files
from fondue_tf.records.options import options_of
from fondue_tf.records.settings import OPTIONS, EstimatorSettings
from fondue_tf.report import evidence, factor_charts, next_step
from fondue_tf.report.page import Page, Section
from fondue_tf.runs import Run, load_run
from fondue_tf.runs.inspecting import inspect_run


def of(run: Run) -> Page:
    """Return the page of a run, finished or not."""
    result, config = run.result, run.config
    if isinstance(result, SearchResult):
        headline, text = sentences.headline(result), sentences.explanation(result)
    elif isinstance(result, TrainResult):
        headline, *text = sentences.training(result)
    else:
        headline, text = "Not finished", ["This page shows what has been done so far."]
    if result:
        text += [f"It took {result.train_steps:,} training steps and {result.seconds:.0f} s."]
    return Page(
        title=f"fondue {config['command']}: {config['data']['name']}",
        headline=headline,
        status=result.status if result else "unfinished",
        text=[result.advice, *text] if result and result.advice else text,
        next_step=next_step.after(run),
        evidence=list(figures(run)),
        details=list(_details(run)),
    )


def figures(run: Run) -> Iterator[Section]:
    """The evidence of a run."""
    if run.config["command"] == "search":
        yield from _of_search(run)
        return
    arrays, size = run.evidence(), run.settings.model.latent_dim
    yield from evidence.of_latents(arrays["latent_kl"].tolist() if "latent_kl" in arrays else ())
    yield from evidence.of_curves(run.curves())
    yield from evidence.of_examples(arrays, size)


def _of_search(whole: Run) -> Iterator[Section]:
    run = _typical_seed(whole)
    result, fit = run.result, run.fits[-1] if run.fits else None
    if isinstance(result, SearchResult) and result.loss_by_size:
        arrays = run.evidence()
        yield from factor_charts.sections(result, arrays)
        yield from evidence.of_trials(result.trials, result.max_gap or 0, result.fondue_dim)
        yield from _examples(arrays, result.latent_dim or 0)
        return
    if isinstance(result, SearchResult):
        fit = result.fit or next((f for f in run.fits if f.latent_dim == result.latent_dim), fit)
        answer = result.latent_dim if result.status == "ok" else None
        yield from evidence.of_trials(result.trials, result.max_gap or 0, answer)
    elif run.trials and (max_gap := run.evidence().get("max_gap")) is not None:
        stage = run.trials[-1].train_steps, run.trials[-1].model_dim
        latest = [trial for trial in run.trials if (trial.train_steps, trial.model_dim) == stage]
        yield from evidence.of_trials(latest, float(max_gap), None)
    yield from evidence.of_latents(fit.latent_kl if fit else ())
    yield from evidence.of_curves(run.curves())
    yield from evidence.of_checks(result.checks if isinstance(result, SearchResult) else ())
    if isinstance(whole.result, SearchResult) and whole.result.trained:
        arrays = load_run(whole.path / files.TRAINED).evidence()
        yield from evidence.of_examples(arrays, whole.result.trained.latent_dim)
    elif fit:
        arrays, answer = run.evidence(), result.latent_dim if result else None
        has_own = any(f"{name}_{answer}" in arrays for name in ("originals", "columns"))
        yield from _examples(arrays, answer if answer and has_own else fit.latent_dim)


def _examples(arrays: Mapping[str, np.ndarray], size: int) -> Iterator[Section]:
    own = {name.removesuffix(f"_{size}"): array for name, array in arrays.items()}
    return evidence.of_examples(own, size)


def _typical_seed(run: Run) -> Run:
    """Of several seeds, the one that the result quotes, or else the latest."""
    settings = run.settings
    seeds = range(settings.seed, settings.seed + (settings.search.seeds or 0))
    if isinstance(run.result, SearchResult) and run.result.runs and run.result.seed is not None:
        seeds = range(run.result.seed, run.result.seed + 1)
    begun = [run.path / files.seed_folder(seed) for seed in seeds]
    begun = [path for path in begun if (path / files.CONFIG).exists()]
    return load_run(begun[-1]) if begun else run


def _settings(run: Run) -> dict[str, Any]:
    """The options that were read, without those of other methods and covariances."""
    settings, unread = run.config["settings"], set[str]()
    if settings.get("method") == "prune":
        unread |= {"threshold", "max_samples", *options_of(EstimatorSettings)}
    if settings.get("covariance") in ("diagonal", "none"):
        unread.add("triangle")
    shown = {*OPTIONS, "model", "optimizer", "scale"} - (unread - run.settings.given)
    return {name: value for name, value in settings.items() if name in shown}


def _details(run: Run) -> Iterator[Section]:
    result, config = run.result, run.config
    if isinstance(result, SearchResult):
        if result.runs:
            which = f"The figures and the sizes below are those of seed {result.seed}."
            yield Section("Each seed", [which], table=sentences.seed_table(result))
        yield Section("The sizes examined", table=sentences.trial_table(result))
    inspection = inspect_run(run)
    if inspection.columns:
        table, more = columns.column_table(inspection)
        how = "To read a column otherwise, add its flag to the command."
        yield Section("Columns", [how, *more], table=table)
    if inspection.derived:
        why = (
            "Other columns fix these, so they aren't counted. Outputs rebuild them by these rules."
        )
        yield Section("Derived columns", [why], table=columns.rule_table(inspection))
    if inspection.skipped:
        why = "Another answer always leaves these empty, so `impute` and `sample` do too."
        yield Section("Skipped questions", [why], table=columns.skip_table(inspection))
    warnings = dict.fromkeys([*inspection.warnings, *(result.warnings if result else ())])
    read = [columns.summary(inspection), *columns.held_out(inspection)]
    yield Section("What was read, and set aside", [*read, *(warnings or ["There was no warning."])])
    machine = {"device": config.get("device"), **config.get("versions", {})}
    for title, values in (("Settings", _settings(run)), ("Device and versions", machine)):
        yield Section(title, table=([], [[k, sentences.cell(v)] for k, v in values.items()]))
