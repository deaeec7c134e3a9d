"""The model of a questionnaire: each column measures just one of some correlated factors.

The columns that measure one factor are a scale. This model has far fewer parameters than one in
which any column may load on any factor. So, where it holds, it can tell factors apart in fewer
rows, or when they are more highly correlated.
"""

import math
from typing import NamedTuple

import numpy as np

from fondue_tf.search.linear.factor_model import FactorModel
from fondue_tf.search.linear.rotation import varimax

_ITERATIONS = 15
# Columns may move to another scale once in this many iterations.
_MOVE_EVERY = 3
_FEWEST_COLUMNS = 2  # in a scale
# The smallest noise variance. A column with less would become a factor by itself.
_LEAST_NOISE = 0.02
_FIRST_SLOPE = 0.5  # an ordinary loading, from which EM starts

# The penalties on a model's parameters, in nats. They were tuned on the benchmark's tuning draws,
# and on scales of unequal lengths and correlations.

# Multiplies the log of the number of ways to divide the columns into scales. It is under 1 because
# many of those divisions fit nearly as well as the best.
_OF_DIVISIONS = 0.7
# The penalty for each correlation between two factors.
_CORRELATION = 0.6
# Multiplies the excess of the largest correlation over the mean one. Two scales that correlate far
# more than the others are often one scale that was split.
_TWINS = 20.0


class Scales(NamedTuple):
    """Columns divided into scales.

    Attributes:
        homes: The scale of each column.
        slopes: Each column's loading on the factor of its scale.
        noise: The variance of each column's noise.
        correlations: The correlations between the factors.
    """

    homes: np.ndarray
    slopes: np.ndarray
    noise: np.ndarray
    correlations: np.ndarray

    @property
    def size(self) -> int:
        return len(self.correlations)

    @property
    def model(self) -> FactorModel:
        """The same distribution, with uncorrelated factors."""
        variances, axes = np.linalg.eigh(self.correlations)
        root = axes * np.sqrt(np.maximum(variances, 0))
        return FactorModel(self.slopes[:, None] * root[self.homes], self.noise)

    @property
    def price(self) -> float:
        """The penalty, in nats, for choosing each column's scale and the factors' correlations."""
        if self.size == 1:
            return 0.0
        divisions = len(self.homes) * math.log(self.size) - math.lgamma(self.size + 1)
        pairs = np.abs(self.correlations[np.triu_indices(self.size, 1)])
        lead = pairs.max() - pairs.mean()
        return _OF_DIVISIONS * divisions + _CORRELATION * len(pairs) + _TWINS * lead


def from_axes(covariance: np.ndarray, axes: np.ndarray) -> Scales | None:
    """Fit one scale for each column of `axes`. Return None if a scale gets too few columns."""
    turned = axes @ varimax(axes)
    homes = np.abs(turned).argmax(axis=1)
    slopes = np.copysign(_FIRST_SLOPE, turned[np.arange(len(homes)), homes])
    return _fit(covariance, homes, slopes, axes.shape[1])


def merged(covariance: np.ndarray, scales: Scales) -> Scales | None:
    """Fit one scale fewer, starting from a merger of the two that correlate most."""
    pairs = np.triu(scales.correlations, 1)
    kept, lost = np.unravel_index(np.abs(pairs).argmax(), pairs.shape)
    is_moved = scales.homes == lost
    homes = np.where(is_moved, kept, scales.homes - (scales.homes > lost))
    slopes = np.where(is_moved & (pairs[kept, lost] < 0), -scales.slopes, scales.slopes)
    return _fit(covariance, homes, slopes, scales.size - 1)


class _Moments(NamedTuple):
    """The covariances that EM needs. A score is a factor's posterior mean, given a row.

    Attributes:
        doubt: The posterior covariance of the factors.
        with_columns: The covariance of each column with each score.
        among: The covariance between the scores.
    """

    doubt: np.ndarray
    with_columns: np.ndarray
    among: np.ndarray


def _fit(covariance: np.ndarray, homes: np.ndarray, slopes: np.ndarray, size: int) -> Scales | None:
    """Fit by EM, and now and then move each column to the scale that predicts it best."""
    columns = np.arange(len(homes))
    variances = np.diag(covariance)
    scales = Scales(homes, slopes, np.maximum(variances - slopes**2, _LEAST_NOISE), np.eye(size))
    for iteration in range(1, _ITERATIONS + 1):
        moments = _moments(covariance, scales)
        factors = moments.among + moments.doubt
        deviations = np.sqrt(np.diag(factors))
        slopes = (moments.with_columns / deviations)[columns, homes]
        if iteration % _MOVE_EVERY == 0 and iteration < _ITERATIONS:
            pulls = _slopes_on_others(variances, scales, moments)
            best = np.abs(pulls).argmax(axis=1)
            if _are_long_enough(best, size):
                slopes = np.where(best == homes, slopes, pulls[columns, best])
                homes = best
        noise = np.maximum(variances - slopes**2, _LEAST_NOISE)
        scales = Scales(homes, slopes, noise, factors / np.outer(deviations, deviations))
    return scales if _are_long_enough(homes, size) else None


def _are_long_enough(homes: np.ndarray, size: int) -> bool:
    return bool(np.bincount(homes, minlength=size).min() >= _FEWEST_COLUMNS)


def _moments(covariance: np.ndarray, scales: Scales) -> _Moments:
    loadings = scales.slopes[:, None] * np.eye(scales.size)[scales.homes]
    weights = loadings / scales.noise[:, None]
    identity = np.eye(scales.size)
    doubt = np.linalg.solve(
        identity + scales.correlations @ loadings.T @ weights, scales.correlations
    )
    with_columns = covariance @ weights @ doubt
    return _Moments(doubt, with_columns, doubt @ weights.T @ with_columns)


def _slopes_on_others(variances: np.ndarray, scales: Scales, moments: _Moments) -> np.ndarray:
    """Return each column's covariance with each standardised score, made without that column.

    If a column counted towards its own scale's score, it would never move to another scale. Its
    contribution is a multiple of its residual (the column minus what that score predicts), and is
    subtracted here.
    """
    homes, slopes, noise, _ = scales
    own = np.arange(len(homes)), homes
    leverage = slopes / (noise - slopes**2 * moments.doubt[homes, homes])
    multiples = moments.doubt[homes] * leverage[:, None]
    miss_with_column = variances - slopes * moments.with_columns[own]
    miss_with_scores = moments.with_columns - slopes[:, None] * moments.among[homes]
    miss_variance = miss_with_column - slopes * miss_with_scores[own]
    change = multiples * (multiples * miss_variance[:, None] - 2 * miss_with_scores)
    deviations = np.sqrt(np.maximum(np.diag(moments.among) + change, 1e-9))
    return (moments.with_columns - multiples * miss_with_column[:, None]) / deviations
