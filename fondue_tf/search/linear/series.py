"""Counts the factors of a series by its changes.

The values themselves mislead in two ways. Independent random walks correlate by chance, and a
held-out stretch of a trending series lies outside the range that a model was trained on. The
changes from one row to the next have neither problem.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from fondue_tf.search.linear.reading import standard_scores, varies

# The fewest stretches of time whose changes are worth analysing.
STRETCHES = 20

# Each length of stretch that is tried is this many times the one before.
_LONGER = 4
# A column trends if its mean change is this many standard errors from 0. The 19 changes of a random
# walk get that far once in 1,300 times.
_STEADY = 4.0
# A floor on the deviation of a column's changes, as a share of the column's own deviation.
_ROUNDING = 1e-4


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
    """Return each column's mean in `count` equal stretches, or NaN where a stretch has no value."""
    length = len(values) // count
    stretches = values[: count * length].reshape(count, length, -1)
    return np.ma.masked_invalid(stretches).mean(axis=1).filled(np.nan)


def _normal_scores(values: np.ndarray) -> np.ndarray:
    """Return normal scores by rank, so that a few large shocks can't dominate the correlations."""
    scores = np.full(values.shape, np.nan)
    for column, scored in zip(values.T, scores.T, strict=True):
        rows = ~np.isnan(column)
        _, index, counts = np.unique(column[rows].round(6), return_inverse=True, return_counts=True)
        scored[rows] = ndtri((np.cumsum(counts) - counts / 2) / counts.sum())[index]
    return standard_scores(scores)
