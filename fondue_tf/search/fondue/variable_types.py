"""The paper's Algorithm 3, FONDUE-var."""

import functools
import math

from fondue_tf.errors import warn
from fondue_tf.records import SearchResult
from fondue_tf.search.fondue import gap, lengthening
from fondue_tf.search.fondue.trials import Trials
from fondue_tf.search.fondue.verdict import Outcome, has_learned
from fondue_tf.search.problem import Problem

_NONE = "Latents are in use, but none is precise enough to count as active."


def search(problem: Problem) -> SearchResult:
    """Choose a size at each length of training, until the choice settles."""
    return lengthening.search(problem, _choose, functools.partial(_explain, problem))


def _choose(trials: Trials, steps: int) -> Outcome:
    """Double the size until a latent is spare, and count the others.

    The paper's version doubles for ever if none is. This one stops at `max_dim`.
    """
    problem = trials.problem
    keep_mixed = bool(problem.settings.search.keep_mixed)
    size, done = min(2 * max(math.floor(problem.data_dimension), 1), problem.max_dim), []
    while True:
        done.append(trials.trial(size, steps))
        fit = trials.fit(size, steps)
        if not fit.variable_types:
            return Outcome(None, tuple(done), fit=fit)
        kept = fit.variable_types["active"] + keep_mixed * fit.variable_types["mixed"]
        if kept < size or size == problem.max_dim or not has_learned(fit):
            return Outcome(kept or None, tuple(done), kept == size, fit, None if kept else _NONE)
        size = min(2 * size, problem.max_dim)


def _explain(problem: Problem, result: SearchResult) -> list[str]:
    size, in_use = result.latent_dim or 0, result.informative_dim or 0
    # The algorithm drops every mixed latent, and on a small table most in use are mixed.
    if not problem.settings.search.keep_mixed and result.status == "ok" and size < in_use:
        warn(
            f"{in_use} latents are in use, and only {size} of them precise enough to count as "
            "active, so the answer may be too low. Add --keep_mixed, or use --method=single."
        )
    types = result.fit.variable_types if result.fit else None
    counts = ", ".join(f"{count} {name}" for name, count in (types or {}).items())
    why = "this method counts them by their variance, and leaves some out"
    return gap.explain(result, f"The last model's latents are {counts or 'unknown'}.", why)
