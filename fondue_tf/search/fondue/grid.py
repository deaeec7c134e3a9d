"""The usual baseline: train a model of each size, and find the elbow of the held-out loss."""

from collections.abc import Mapping

from fondue_tf.records import SearchResult
from fondue_tf.search.fondue import gap, lengthening
from fondue_tf.search.fondue.trials import Trials
from fondue_tf.search.fondue.verdict import Outcome
from fondue_tf.search.problem import Problem

_OF_FALL = 0.05
_OF_GAIN = 0.02  # Losses this close are level, even if the whole grid lies past the elbow.
_REACH = 4  # The default sizes go on to this many times the data's dimension.


def search(problem: Problem) -> SearchResult:
    """Choose a size at each length of training, until the choice settles."""
    return lengthening.search(problem, _choose, _explain)


def _choose(trials: Trials, steps: int) -> Outcome:
    """Return the smallest of the sizes whose held-out loss is about the best."""
    problem, done = trials.problem, []
    sizes = problem.settings.search.sizes or _powers(problem.data_dimension, problem.max_dim)
    for size in sizes:
        done.append(trials.trial(size, steps))
        if done[-1].gap is None:
            return Outcome(None, tuple(done), fit=trials.fit(size, steps))
    fits = {size: trials.fit(size, steps) for size in sizes}
    gain = max(fit.held_out_gain or 0 for fit in fits.values())
    answer = elbow({size: fit.loss for size, fit in fits.items() if fit.loss is not None}, gain)
    return Outcome(answer, tuple(done), answer == max(sizes), fits[answer])


def elbow(losses: Mapping[int, float], gain: float = 0.0) -> int:
    """Return the smallest size that has 95% of the fall from the first size's loss to the best.

    >>> elbow({2: 150, 4: 120, 8: 106, 16: 105, 32: 106})
    8
    """
    best = min(losses.values())
    tolerance = max(_OF_FALL * (losses[min(losses)] - best), _OF_GAIN * gain)
    return min(size for size, loss in losses.items() if loss <= best + tolerance)


def _powers(data_dimension: float, max_dim: int) -> list[int]:
    sizes = [1]
    while sizes[-1] < min(_REACH * data_dimension, max_dim):
        sizes.append(min(2 * sizes[-1], max_dim))
    return sizes


def _explain(result: SearchResult) -> list[str]:
    return gap.explain(result, "The answer is the smallest size whose loss is about the best.")
