"""Runs a method on ever longer trainings: the paper's rule of going on until it is stable."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np

from fondue_tf.dimension.latent_statistics import ranking
from fondue_tf.evaluation.losses import why_no_better
from fondue_tf.models import VAE
from fondue_tf.models.narrowing import copy_latents
from fondue_tf.records import Check, Fit, SearchResult
from fondue_tf.records.progress import Progress
from fondue_tf.records.settings import TrainingSettings
from fondue_tf.search.fondue import gap
from fondue_tf.search.fondue.candidates import Candidates
from fondue_tf.search.fondue.trials import Trials
from fondue_tf.search.fondue.verdict import Outcome
from fondue_tf.search.problem import Problem

FIRST_STEPS = 1_000

_SLOWED = 0.15  # of the gain, in the last doubling
_LEVEL = 0.03  # Likewise. An answer that still moves by one is then only noise.
_CLOSE = 0.1  # of the answer
_OVERFIT = 0.03  # of the held-out gain, lost
_HOPELESS = 2.0  # steps × learning rate, with no latent in use


def search(
    problem: Problem,
    choose: Callable[[Trials, int], Outcome],
    explain: Callable[[SearchResult], list[str]],
) -> SearchResult:
    """Return the answer of `choose`, with the sentences of `explain` and the answer's model."""
    settings, training = problem.settings, problem.settings.training
    problem.progress.note(
        f"The data's dimension is {problem.data_dimension:.2f}, on {len(problem.probed.rows):,} "
        f"distinct rows. A size passes if its gap is at most {problem.max_gap:.2f}."
    )
    problem.folder.add_evidence({"max_gap": np.array(problem.max_gap)})  # for an unfinished page
    trials = Trials(problem)
    run = functools.partial(choose, trials)
    if steps := training.length(len(problem.training.rows)):
        found, stopped = run(steps), "given"
        checks: tuple[Check, ...] = (_check(found, steps),)
    else:
        found, checks, stopped = until_settled(run, training, problem.progress)
    unsettled = stopped == "max_steps"
    result = gap.result_of(found, problem.data_dimension, problem.max_gap, settings, unsettled)
    model = None
    if result.status == "ok" and found.answer and found.fit:
        model = _model_at(found.answer, found.fit, trials.candidates)
    elif found.fit and (found.fit.held_out_gain or 0) < 0:
        mistake = why_no_better(
            trials.candidates.model(found.fit.latent_dim, found.fit.train_steps)
        )
        result = dataclasses.replace(result, advice=mistake or result.advice)
    earlier = problem.folder.earlier
    return dataclasses.replace(
        result,
        models_trained=len(trials.sizes),
        train_steps=sum(trials.sizes.values()),
        seconds=sum(trial.seconds for trial in earlier.trials) if earlier else 0,
        checks=checks,
        stopped=stopped,
        notes=tuple(explain(result)),
        model=model,
    )


def _model_at(size: int, fit: Fit, candidates: Candidates) -> VAE:
    """Return the leading latents of the model behind the answer, or else a model of that size."""
    wide, narrow = candidates.model(fit.latent_dim, fit.train_steps), candidates.untrained(size)
    if fit.latent_kl and copy_latents(wide, narrow, ranking(np.array(fit.latent_kl))[:size]):
        return narrow
    return candidates.model(size, fit.train_steps)


def until_settled(
    run: Callable[[int], Outcome], training: TrainingSettings, progress: Progress
) -> tuple[Outcome, tuple[Check, ...], str]:
    """Run a method again and again, on the same models trained twice as long.

    Returns the finding to report, every answer on the way, and why training ended.
    """
    max_steps, first = training.max_steps or 0, max(FIRST_STEPS, 2 * (training.warm_up or 0))
    steps, before = max(min(first, max_steps // 2), 1), None
    checks: tuple[Check, ...] = ()
    while True:
        found = run(steps)
        checks = (*checks, _check(found, steps))
        progress.check(checks[-1])
        is_empty = not (found.fit and found.fit.informative_dim)
        if found.diverged or (is_empty and steps * training.learning_rate >= _HOPELESS):
            return found, checks, "failed"
        if before and _overfits(before, found):
            return before, checks, "overfitting"
        if before and _agree(before, found):
            return found, checks, "settled"
        if steps == max_steps:
            return found, checks, "max_steps"
        # A last stage shorter than a doubling would agree with the one before for nothing.
        before, steps = found, 2 * steps if 4 * steps <= max_steps else max_steps


def _check(found: Outcome, steps: int) -> Check:
    fit = found.fit
    return Check(steps, found.answer, *((fit.informative_dim, fit.loss) if fit else (None, None)))


def _agree(before: Outcome, now: Outcome) -> bool:
    if not now.fit or not now.fit.informative_dim or now.fit.late_share > _SLOWED:
        return False
    allowed = max(_CLOSE * (now.answer or 0), 1 if now.fit.late_share <= _LEVEL else 0)
    return abs((now.answer or 0) - (before.answer or 0)) <= allowed


def _overfits(before: Outcome, now: Outcome) -> bool:
    """Whether the longer training only learned the rows by heart."""
    then, gain = (found.fit and found.fit.held_out_gain for found in (before, now))
    return bool(then and gain and then > 0 and gain < (1 - _OVERFIT) * then)
