"""Counts the factors that a person would name."""

import numpy as np

from fondue_tf.data.sampling import some, standardise
from fondue_tf.search.linear.rotation import promax

_MOST_COLUMNS = 600
_MOST_NAMED = 40  # factors
_SALIENT = 0.3  # the usual least loading of a column that belongs to a factor
_FEWEST_COLUMNS = 3  # Two could share no more than their wording.
_EVEN_SHARE = 0.7  # The halves of a trait that is split have less of an even share of the columns.
_SAME_TRAIT = 0.8  # a correlation, such as that of a trait's plain and reversed items
_LOUD = 5.0  # times its noise. A survey's facets and its styles of answering have about 3 or less.
_LARGE = 0.05  # of the mean variance of the factors up to it
_CLIFF = 1.5  # times the variance of the next component
_MOSTLY = 0.45  # of the columns. In a survey, a quarter or fewer lean on a second factor.
_LEAST_NOISE = 0.005  # of a column's variance


def major_dim(values: np.ndarray, answer: int) -> int:
    """Count the factors by which to describe a table, of the `answer` that model it.

    It is the greater of two counts. One is of the factors that stand far above their noise and are
    not tiny. The other is the most that can all be named: after promax, each leads at least three
    columns, and nearly an even share of them. Where most columns mix several factors, every factor
    that isn't tiny counts.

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
    if count > 2 * width:  # The other columns then tell each one's noise better.
        noise = 1 / np.diag(np.linalg.inv(correlations + _LEAST_NOISE * np.eye(width)))
    loadings = _factor(correlations, np.maximum(noise, _LEAST_NOISE))
    sizes = range(min(answer, width // _FEWEST_COLUMNS, _MOST_NAMED), strong, -1)
    major = next((n for n in sizes if _can_be_named(loadings[:, :n])), strong)
    if major > 2:
        second, first = np.sort(np.abs(promax(loadings[:, :major]).pattern))[:, -2:].T
        if np.mean(second > first / 2) > _MOSTLY:  # Nothing sets these factors apart from the rest.
            return int(np.flatnonzero(size > _LARGE).max()) + 1
    return major


def _factor(correlations: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Return the likeliest loadings for a given noise. The first k are those of k factors."""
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
