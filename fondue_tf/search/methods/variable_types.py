"""The paper's Algorithm 3, FONDUE-var."""

import math

from fondue_tf.search.candidates import Candidates
from fondue_tf.search.outcome import Outcome
from fondue_tf.search.verdict import has_learned


def search(candidates: Candidates, steps: int) -> Outcome:
    """Double the size until a latent is spare, and count the others.

    The paper's version doubles for ever if none is. This one stops at `max_dim`.
    """
    problem = candidates.problem
    keep_mixed = problem.settings.get("keep_mixed", False)
    size, trials = min(2 * max(math.floor(problem.data_dimension), 1), problem.max_dim), []
    while True:
        trials.append(candidates.trial(size, steps))
        fit = candidates.fit(size, steps)
        if not fit.variable_types:
            return Outcome(None, tuple(trials), fit=fit)
        kept = fit.variable_types["active"] + keep_mixed * fit.variable_types["mixed"]
        if kept < size or size == problem.max_dim or not has_learned(fit):
            return Outcome(kept or None, tuple(trials), kept == size, fit)
        size = min(2 * size, problem.max_dim)
