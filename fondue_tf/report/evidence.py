"""The figures that a result and its arrays allow, each with a sentence on how to read it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from fondue_tf.dimension.latent_statistics import informative_dim
from fondue_tf.records import Check, SearchResult, Trial
from fondue_tf.report import charts, factor_charts, pictures
from fondue_tf.report.page import Section

_MOST_COLUMNS = 30


def of_search(result: SearchResult) -> Iterator[Section]:
    """What needs no run folder."""
    if result.loss_by_size:
        yield from factor_charts.sections(result, {})
        yield from of_trials(result.trials, result.max_gap or 0, result.fondue_dim)
        return
    answer = result.latent_dim if result.status == "ok" else None
    yield from of_trials(result.trials, result.max_gap or 0, answer)
    yield from of_latents(result.fit.latent_kl if result.fit else ())


def of_trials(trials: Sequence[Trial], max_gap: float, answer: int | None) -> Iterator[Section]:
    if measured := [trial for trial in trials if trial.gap is not None]:
        how = (
            "Spare latents add noise to the samples and nothing to the means, which opens a gap "
            "between their dimensions. A size is too large once the sampled line rises above the "
            "dashed one."
        )
        draw = partial(charts.dimensions, trials=measured, max_gap=max_gap, answer=answer)
        yield Section("Where the two dimensions part", [how], draw)
    if len(own := [trial for trial in trials if trial.loss is not None]) > 1:
        how = "Lower is better. Where the line goes level, more latents buy nothing."
        yield Section(
            "The loss of each size", [how], partial(charts.losses, trials=own, answer=answer)
        )


def of_latents(kl: Sequence[float]) -> Iterator[Section]:
    if len(kl):
        how = (
            "A latent's KL is the information that it carries, in nats (one is 1.44 bits). Those "
            "after the steepest fall are idle: the decoder does about as well without them."
        )
        draw = partial(charts.latent_kl, kl=kl, in_use=informative_dim(np.array(kl)))
        yield Section("What each latent carries", [how], draw)


def of_curves(curves: Mapping[int, np.ndarray]) -> Iterator[Section]:
    """From each model's rows of step, loss, reconstruction and KL."""
    shown = {
        f"{size} latents": curve[:, :2]
        for size, curve in sorted(curves.items())
        if len(curve) and np.isfinite(curve[:, 1]).any()
    }
    if shown:
        how = (
            "A curve that still falls steeply at its end belongs to a model that needs more steps."
        )
        yield Section("Training", [how], partial(charts.curves, by_name=shown))


def of_checks(checks: Sequence[Check]) -> Iterator[Section]:
    if len(checks) > 1:
        how = (
            "The same models were trained on, twice as long each time. A level end means that more "
            "training didn't change the answer."
        )
        yield Section("How the answer settled", [how], partial(charts.settling, checks=checks))


def of_examples(arrays: Mapping[str, np.ndarray], size: int) -> Iterator[Section]:
    """From the arrays of `evaluation.examples`, for a model of this size."""
    if "originals" in arrays:
        yield from pictures.sections(arrays, size)
    if "columns" in arrays:
        names, errors = arrays["columns"], arrays["column_error"]
        worst = np.argsort(-errors, kind="stable")[:_MOST_COLUMNS]
        text = [
            f"The root-mean-square error of each column on held-out rows, redrawn from {size} "
            "latents. 0 is perfect, and 1 is no better than always guessing its mean."
        ]
        if len(worst) < len(names):
            text.append(f"These are the {len(worst)} worst of {len(names):,}.")
        top = max(float(errors.max()), 1)
        bars = [(str(names[n]), f"{errors[n]:.2f}", float(errors[n]) / top) for n in worst]
        yield Section("The error by column", text, bars=bars)
