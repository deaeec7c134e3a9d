"""Measuring how alike the rows are that share a value of some column."""

from typing import NamedTuple

import numpy as np

from fondue_tf.data.sampling import rank_scores

# The variance of a − (b + c) / 2 for independent a, b and c of variance 1. Here those are the means
# of a group and of its two neighbours.
_OF_A_MISS = 1.5
_OF_A_NORMAL = 3.0  # The kurtosis of a normal distribution.
# Components with less variance than this are dropped. A column has a variance of 1.
_SMALLEST_COMPONENT = 1e-6


class Resemblance(NamedTuple):
    """How much of each score's variance the groups explain, as shares of that variance.

    Attributes:
        shared: What the rows of a group have in common.
        own: The part of that which the groups of the two neighbouring values don't predict. It is
            near 0 if the value is a measurement, on which the score depends smoothly.
        error: The standard error of such a share, if the groups don't really differ.
        errors: The same for each score. It is larger for a rare flag, on which a few rows decide.
    """

    shared: np.ndarray
    own: np.ndarray
    error: float
    errors: np.ndarray


def column_scores(values: np.ndarray) -> np.ndarray:
    """Return each column's standardised ranks, with NaN for a gap."""
    return np.where(np.isnan(values), np.nan, rank_scores(values))


def components(scores: np.ndarray) -> np.ndarray:
    """Return the principal components of some scores, each with a variance of 1."""
    filled = np.nan_to_num(scores)
    variances, axes = np.linalg.eigh(filled.T @ filled / len(filled))
    is_kept = variances > _SMALLEST_COMPONENT
    return filled @ (axes[:, is_kept] / np.sqrt(variances[is_kept]))


def resemblance(scores: np.ndarray, codes: np.ndarray) -> Resemblance:
    """Compare the variance between groups with that within them. `codes` count from 0, in order."""
    order = np.argsort(codes, kind="stable")
    starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
    is_present = ~np.isnan(scores[order])
    filled = np.where(is_present, scores[order], 0)
    sizes = np.add.reduceat(is_present.astype(float), starts)
    sums = np.add.reduceat(filled, starts)
    means = sums / np.maximum(sizes, 1)
    count = np.maximum(sizes.sum(axis=0), 2)
    squares = np.square(filled).sum(axis=0)
    total = np.maximum((squares - np.square(sums.sum(axis=0)) / count) / (count - 1), 1e-9)
    freedom = np.maximum(sizes - 1, 0).sum(axis=0)
    within = (squares - (sums * means).sum(axis=0)) / np.maximum(freedom, 1)
    within = np.where(freedom > 0, within, total)
    shared = 1 - within / total

    # The squared distance of each group's mean from the average of its two neighbours' means, less
    # the sampling noise expected at these group sizes.
    inverse = 1 / np.maximum(sizes, 1)
    noise = inverse[1:-1] + (inverse[:-2] + inverse[2:]) / 4
    weights = ((sizes[:-2] > 0) & (sizes[1:-1] > 0) & (sizes[2:] > 0)) / noise
    misses = np.square(means[1:-1] - (means[:-2] + means[2:]) / 2) - within * noise
    own = (
        (weights * misses).sum(axis=0) / np.maximum(weights.sum(axis=0), 1e-9) / _OF_A_MISS / total
    )

    groups, rows = len(starts), len(codes)
    error = np.sqrt(2 * groups / max(rows - groups, 1) / rows)
    kurtosis = (filled**4).sum(axis=0) / count / np.square(total)
    errors = error * np.sqrt(np.maximum(kurtosis / _OF_A_NORMAL, 1))
    return Resemblance(shared, np.minimum(own, shared), float(error), errors)
