"""The usual baseline: train a model of each size, and find the elbow of the held-out loss."""

from collections.abc import Mapping

from fondue_tf.search.candidates import Candidates
from fondue_tf.search.outcome import Outcome

_OF_FALL = 0.05
_OF_GAIN = 0.02  # Losses this close are level, even if the whole grid lies past the elbow.
_REACH = 4  # The default sizes go on to this many times the data's dimension.


def search(candidates: Candidates, steps: int) -> Outcome:
    """The smallest of the sizes whose held-out loss is about the best."""
    problem, trials = candidates.problem, []
    sizes = problem.settings.get("sizes") or _powers(problem.data_dimension, problem.max_dim)
    for size in sizes:
        trials.append(candidates.trial(size, steps))
        if trials[-1].gap is None:
            return Outcome(None, tuple(trials), fit=candidates.fit(size, steps))
    fits = {size: candidates.fit(size, steps) for size in sizes}
    gain = max(fit.held_out_gain or 0 for fit in fits.values())
    answer = elbow({size: fit.loss for size, fit in fits.items() if fit.loss is not None}, gain)
    return Outcome(answer, tuple(trials), answer == max(sizes), fits[answer])


def elbow(losses: Mapping[int, float], gain: float = 0.0) -> int:
    """The smallest size that has 95% of the fall from the smallest size's loss to the best.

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
