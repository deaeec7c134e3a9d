"""Rotates factors so that they can be read, and counts those that a person would name."""

from typing import NamedTuple

import numpy as np

from fondue_tf.data.sampling import some, standardise

_MOST_ITERATIONS = 200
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


class Oblique(NamedTuple):
    """Factors that may be correlated.

    Attributes:
        pattern: Each column's weight on each factor, as (columns, factors).
        correlations: Those between the factors.
    """

    pattern: np.ndarray
    correlations: np.ndarray


def varimax(loadings: np.ndarray) -> np.ndarray:
    """Return the rotation that maximises the variance of the squared loadings (Kaiser, 1958)."""
    rotation, before = np.eye(loadings.shape[1]), 0.0
    for _ in range(_MOST_ITERATIONS):
        turned = loadings @ rotation
        squares = np.square(turned)
        left, sizes, right = np.linalg.svd(loadings.T @ (turned * (squares - squares.mean(axis=0))))
        rotation = left @ right
        if sizes.sum() <= before * (1 + 1e-8):
            break
        before = sizes.sum()
    return rotation


def promax(loadings: np.ndarray, power: int = 4) -> Oblique:
    """Rotate uncorrelated factors towards a power of their varimax loadings.

    This is the method of Hendrickson and White (1964), after varimax with Kaiser's normalisation.
    Each factor keeps the place and the sign of the given one that it is most like.

    >>> promax(np.array([[0.8, 0.2], [0.8, 0.2], [0.2, 0.8], [0.2, 0.8]])).correlations.round(2)
    array([[1.  , 0.46],
           [0.46, 1.  ]])
    """
    transform = _promax_transform(loadings, power)
    alike = np.linalg.pinv(transform).T  # the correlation of each given factor with each new one
    order, free = np.arange(len(alike)), np.abs(alike)
    for _ in range(len(alike)):
        given, new = np.unravel_index(free.argmax(), free.shape)
        order[given], free[given], free[:, new] = new, -1, -1
    signs = np.where(np.diag(alike[:, order]) < 0, -1, 1)
    alike = alike[:, order] * signs
    return Oblique(loadings @ transform[:, order] * signs, alike.T @ alike)


def _promax_transform(loadings: np.ndarray, power: int) -> np.ndarray:
    rotation = varimax(loadings / (np.linalg.norm(loadings, axis=1, keepdims=True) + 1e-12))
    turned = loadings @ rotation
    fitted = np.linalg.lstsq(turned, turned * np.abs(turned) ** (power - 1))[0]
    lengths = np.linalg.norm(fitted, axis=0)
    if not lengths.all() or np.linalg.cond(fitted / lengths) > 1e6:  # Some factor loads on nothing.
        return rotation
    return rotation @ (fitted * np.linalg.norm(np.linalg.inv(fitted), axis=1))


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
