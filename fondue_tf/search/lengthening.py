"""Runs a method that examines sizes at one length of training, until its answer settles."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np

from fondue_tf.dimension.latent_statistics import ranking
from fondue_tf.models import VAE
from fondue_tf.models.narrowing import copy_latents
from fondue_tf.records import Fit, SearchResult
from fondue_tf.search import budget, gap
from fondue_tf.search.candidates import Candidates
from fondue_tf.search.outcome import Outcome
from fondue_tf.search.problem import Problem
from fondue_tf.search.trials import Trials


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
        found, checks, stopped = budget.fixed(run, steps)
    else:
        limits = training.max_steps or 0, training.learning_rate
        found, checks, stopped = budget.until_settled(run, *limits, problem.progress)
    unsettled = stopped == "max_steps"
    result = gap.result_of(found, problem.data_dimension, problem.max_gap, settings, unsettled)
    model = None
    if result.status == "ok" and found.answer and found.fit:
        model = _model_at(found.answer, found.fit, trials.candidates)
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
