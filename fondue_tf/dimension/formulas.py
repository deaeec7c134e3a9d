"""Computes a dimension and its standard error from the sorted log-distances to neighbours.

Each function takes an array of (points, neighbours). The estimator classes call these, and so does
the command line, which thereby saves the seconds that importing scikit-learn takes.
"""

import math
from typing import NamedTuple

import numpy as np

from fondue_tf.errors import DataError

AVERAGES = ("inverse", "arithmetic")

# Distances are good to about a millionth, so a smaller log-ratio is a tie.
TIE = 2e-6
# GRIDE leaves out a ratio that is above the median by more than so many times the distance from
# the median to the 95th percentile.
_OUTLYING = 20


class Reading(NamedTuple):
    """An estimate and its error. A calibrated one also records its scale and the plain MLE."""

    dimension: float
    standard_error: float
    scale_rows: int | None = None
    mle: float | None = None

    @property
    def relative_error(self) -> float:
        return self.standard_error / self.dimension


def mle(
    log_distances: np.ndarray,
    *,
    average: str = "inverse",
    correction: int = 1,
    anchor_fraction: float = 1.0,
    repeats: int = 1,
    seed: int = 0,
) -> tuple[float, float]:
    """Average d = (k − correction) / Σ_{j<k} log(T_k / T_j), FONDUE's equations 4 and 5."""
    n, k = log_distances.shape
    inverses = (log_distances[:, -1:] - log_distances).sum(axis=1) / (k - correction)
    rng = np.random.default_rng(seed)
    anchors = max(2, round(anchor_fraction * n))
    draws = inverses[[rng.permutation(n)[:anchors] for _ in range(repeats)]]
    if average == "inverse":
        if draws.mean(axis=1).min() < TIE:
            raise _all_tied("the rows", "Raise k, or use columns with more distinct values.")
        dimension, terms = np.mean(1 / draws.mean(axis=1)), draws
    else:
        if draws.min() < TIE:
            raise _all_tied("some rows", "Raise k, or use average='inverse'.")
        dimension, terms = np.mean(1 / draws), 1 / draws
    # The variance of a mean of n terms, plus what using only some of them adds.
    variance = 1 / n + (1 / anchors - 1 / n) / repeats
    error = dimension * terms.std(ddof=1) / terms.mean() * math.sqrt(variance)
    return float(dimension), float(error)


def twonn(log_distances: np.ndarray, *, discard_fraction: float = 0.1) -> tuple[float, float]:
    """Fit F(r) = 1 − r^−d, FONDUE's equation 7, to the ratios r of the two least distances."""
    n = len(log_distances)
    kept = int(np.clip(n * (1 - discard_fraction), 1, n - 1))
    x = np.sort(log_distances[:, 1] - log_distances[:, 0])[:kept]
    if x[-1] < TIE:
        raise _all_tied("nearly all rows", "Use the mle estimator, which looks further.")
    y = -np.log1p(-np.arange(1, kept + 1) / n)
    # By Rényi's representation, sorted exponentials are sums of independent ones, the j-th
    # divided by n − j + 1. That gives the variance of the slope under the model.
    weights = np.cumsum(y[::-1])[::-1] / (n - np.arange(kept))
    dimension = x @ y / (x @ x)
    return float(dimension), float(dimension * np.linalg.norm(weights) / (y @ y))


def gride(log_distances: np.ndarray) -> tuple[float, float]:
    """Maximise the likelihood of μ, the distance to neighbour k over that to neighbour n = k // 2.

    Its density is d (μᵈ − 1)^(k−n−1) / (μ^((k−1)d+1) B(k − n, n)), from Denti et al.
    """
    k = log_distances.shape[1]
    n = k // 2
    x = log_distances[:, -1] - log_distances[:, n - 1]
    # A few near copies would drag the estimate down. This is DADApy's rule for leaving them out.
    median, high = np.percentile(np.exp(x), [50, 95])
    x = x[x <= math.log(median + _OUTLYING * (high - median)) + TIE]
    if x.mean() < TIE:
        raise _all_tied("nearly all rows", "Raise k, or use columns with more distinct values.")
    x = np.maximum(x, 1e-12)  # Avoids 0 / 0 at a tie, where the slope has a finite limit.

    # The slope of the log-likelihood is convex and falls, so Newton's method climbs straight to
    # its root from below. It starts from a bound, found by putting 1/d for x / (1 − e^−dx).
    dimension, step = (k - n) / (k - 1) / x.mean(), math.inf
    while step > 1e-9 * dimension:
        ratio = x / -np.expm1(-dimension * x)
        slope = np.sum(1 / dimension + (k - n - 1) * ratio - (k - 1) * x)
        information = np.sum(dimension**-2 + (k - n - 1) * ratio**2 * np.exp(-dimension * x))
        step = slope / information
        dimension += step
    return float(dimension), float(information**-0.5)


def _all_tied(which: str, remedy: str) -> DataError:
    """Make the error for data on which an estimate would be infinite."""
    return DataError(
        f"The dimension is undefined: {which} have all their nearest neighbours at one distance, "
        f"as on a grid or in one-hot data. {remedy}"
    )
