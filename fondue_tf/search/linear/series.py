"""Counts the factors of a series by its changes.

Series that wander correlate by chance, and a held-out stretch of one that trends lies outside all
that a model has seen. Neither is true of the changes from one row to the next.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from fondue_tf.search.linear.reading import standard_scores, varies

STRETCHES = 20  # the fewest whose changes tell anything

_LONGER = 4  # times, from one length of step to the next
_STEADY = 4.0  # standard errors. A random walk's 19 changes average this far once in 1,300 times.
_ROUNDING = 1e-4  # of a column's deviation


def changes(values: np.ndarray) -> Iterator[np.ndarray]:
    """Give the normal scores of the changes between rows, and then between ever longer stretches.

    A slow factor can be lost in each row's own noise, which a stretch averages away.
    """
    count = len(values)
    while count >= STRETCHES:
        steps = np.diff(stretch_means(values, count), axis=0)
        yield _normal_scores(steps[:, varies(steps.round(6))])
        count //= _LONGER


def trending(values: np.ndarray) -> int:
    """Count the columns that move one way more steadily than a random walk does."""
    steps = np.diff(stretch_means(values, STRETCHES), axis=0)
    steps = np.ma.masked_invalid(steps)
    errors = np.maximum(steps.std(axis=0, ddof=1), _ROUNDING) / np.sqrt(steps.count(axis=0))
    return int(np.sum((np.abs(steps.mean(axis=0)) > _STEADY * errors).filled(False)))


def stretch_means(values: np.ndarray, count: int) -> np.ndarray:
    """Return each column's mean in so many equal stretches, or NaN where it has no cell."""
    length = len(values) // count
    stretches = values[: count * length].reshape(count, length, -1)
    return np.ma.masked_invalid(stretches).mean(axis=1).filled(np.nan)


def _normal_scores(values: np.ndarray) -> np.ndarray:
    """Go by ranks, since a few large shocks would decide every correlation."""
    scores = np.full(values.shape, np.nan)
    for column, scored in zip(values.T, scores.T, strict=True):
        rows = ~np.isnan(column)
        _, index, counts = np.unique(column[rows].round(6), return_inverse=True, return_counts=True)
        scored[rows] = ndtri((np.cumsum(counts) - counts / 2) / counts.sum())[index]
    return standard_scores(scores)
