"""Counts the major factors: those that are strong or distinct enough for a person to name."""

import numpy as np

from fondue_tf.data.sampling import some, standardise
from fondue_tf.search.linear.rotation import promax

_MOST_COLUMNS = 600
_MOST_NAMED = 40  # factors
_SALIENT = 0.3  # the usual least loading of a column that belongs to a factor
# The fewest columns that make a factor. Two might share nothing but their wording.
_FEWEST_COLUMNS = 3
# Each factor needs this share of the mean number of columns per factor. The two halves of a trait
# that was wrongly split have less.
_EVEN_SHARE = 0.7
# Factors that correlate above this are one trait, as a trait's plain and reversed items are.
_SAME_TRAIT = 0.8
# A strong factor has this many times the variance of its noise. A survey's facets and response
# styles have about 3 times or less.
_LOUD = 5.0
# A factor is tiny if its variance is under this share of the mean for it and all stronger factors.
_LARGE = 0.05
# If the last factor has this many times the variance of the next component, and isn't negligible,
# every factor is major.
_CLIFF = 1.5
# If more than this share of the columns also load on a second factor, the table has no simple
# structure. In a survey, a quarter or fewer do.
_MOSTLY = 0.45
# The smallest noise, as a share of a column's variance.
_LEAST_NOISE = 0.005


def major_dim(values: np.ndarray, answer: int) -> int:
    """Return how many of the `answer` factors are major, and so serve to describe the table.

    It is the greater of two counts. The first is the number of factors that stand far above their
    noise and are not tiny. The second is the largest count at which, after promax, every factor has
    the highest loading for at least three columns, and for nearly an even share of the columns. If
    most columns load on several factors, every factor that isn't tiny counts instead.

    Args:
        values: The table as a linear method would read it, without gaps.
        answer: The number of latents that the search chose.
    """
    scores = standardise(values[:, some(values.shape[1], _MOST_COLUMNS)].astype(float))
    scores = scores[:, scores.any(axis=0)]
    count, width = scores.shape
    if answer <= 1 or answer >= min(count - 1, width):
        return answer
    correlations = scores.T @ scores / count
    variances, axes = (each[..., ::-1] for each in np.linalg.eigh(correlations))
    noise = np.square(axes[:, answer:]) @ variances[answer:] * width / (width - answer)
    leading, axes = variances[:answer], axes[:, :answer]
    size = leading * np.arange(1, answer + 1) / np.cumsum(leading)
    if leading[-1] > _CLIFF * variances[answer] and size[-1] > _LARGE / 2:
        return answer
    is_strong = (leading > _LOUD * (noise @ np.square(axes))) & (size > _LARGE)
    strong = int(np.flatnonzero(is_strong).max(initial=0)) + 1
    # With enough rows, regressing each column on the others gives a better estimate of its noise.
    if count > 2 * width:
        noise = 1 / np.diag(np.linalg.inv(correlations + _LEAST_NOISE * np.eye(width)))
    loadings = _factor(correlations, np.maximum(noise, _LEAST_NOISE))
    sizes = range(min(answer, width // _FEWEST_COLUMNS, _MOST_NAMED), strong, -1)
    major = next((n for n in sizes if _can_be_named(loadings[:, :n])), strong)
    if major > 2:
        second, first = np.sort(np.abs(promax(loadings[:, :major]).pattern))[:, -2:].T
        # Without simple structure, nothing sets these factors apart from the minor ones.
        if np.mean(second > first / 2) > _MOSTLY:
            return int(np.flatnonzero(size > _LARGE).max()) + 1
    return major


def _factor(correlations: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Return the maximum-likelihood loadings for a given noise.

    The first k columns are also the solution for k factors.
    """
    deviations = np.sqrt(noise)
    variances, axes = np.linalg.eigh(correlations / np.outer(deviations, deviations))
    return (deviations[:, None] * axes * np.sqrt(np.maximum(variances - 1, 0)))[:, ::-1]


def _can_be_named(loadings: np.ndarray) -> bool:
    pattern, correlations = map(np.abs, promax(loadings))
    if np.triu(correlations, 1).max() > _SAME_TRAIT:
        return False
    leaders = pattern.argmax(axis=1)[pattern.max(axis=1) >= _SALIENT]
    led = np.bincount(leaders, minlength=loadings.shape[1])
    return bool(led.min() >= max(_FEWEST_COLUMNS, _EVEN_SHARE * led.mean()))
