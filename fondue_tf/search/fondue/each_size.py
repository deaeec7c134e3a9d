"""The paper's Algorithm 1, with a model for each size that it examines."""

import math

from fondue_tf.records import SearchResult
from fondue_tf.search.fondue import gap, lengthening
from fondue_tf.search.fondue.trials import Trials
from fondue_tf.search.fondue.verdict import Outcome
from fondue_tf.search.problem import Problem


def search(problem: Problem) -> SearchResult:
    """Choose a size at each length of training, until the choice settles."""
    return lengthening.search(problem, _choose, gap.explain)


def _choose(trials: Trials, steps: int) -> Outcome:
    """Return the largest size whose model's mean and sampled representations agree."""
    problem = trials.problem
    found = gap.run_algorithm_1(
        lambda size: trials.trial(size, steps), problem.data_dimension, problem.max_dim
    )
    judged = found.answer or found.trials[-1].latent_dim
    fit = trials.fit(judged, steps)
    better = min(found.trials, key=lambda trial: math.inf if trial.loss is None else trial.loss)
    missed = (fit.loss or 0) - (better.loss or 0)
    if found.answer and not problem.settings.general.preset and missed > (fit.gain or 0) / 2 > 0:
        doubt = f"The answer would be {judged}, but {better.latent_dim} latents gain far more."
        found = found._replace(doubt=doubt)
    return found._replace(fit=fit)
