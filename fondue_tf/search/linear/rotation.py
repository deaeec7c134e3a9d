"""Rotates factors so that their loadings are easier to interpret."""

from typing import NamedTuple

import numpy as np

_MOST_ITERATIONS = 200
# Varimax has converged once an iteration raises its criterion by less than this share.
_SETTLED = 1e-8


class Oblique(NamedTuple):
    """Factors that may be correlated.

    Attributes:
        pattern: Each column's weight on each factor, as (columns, factors).
        correlations: The correlations between the factors.
    """

    pattern: np.ndarray
    correlations: np.ndarray


def varimax(loadings: np.ndarray) -> np.ndarray:
    """Return the rotation that maximises the variance of the squared loadings (Kaiser, 1958).

    Each column's loadings are first scaled to a length of 1. That is Kaiser's normalisation, which
    R and SPSS apply too.
    """
    loadings = loadings / (np.linalg.norm(loadings, axis=1, keepdims=True) + 1e-12)
    rotation = np.eye(loadings.shape[1])
    before = 0.0
    for _ in range(_MOST_ITERATIONS):
        turned = loadings @ rotation
        squares = np.square(turned)
        left, sizes, right = np.linalg.svd(loadings.T @ (turned * (squares - squares.mean(axis=0))))
        rotation = left @ right
        if sizes.sum() <= before * (1 + _SETTLED):
            break
        before = sizes.sum()
    return rotation


def promax(loadings: np.ndarray, power: int = 4) -> Oblique:
    """Rotate uncorrelated factors towards a power of their varimax loadings.

    This is the method of Hendrickson and White (1964). Each rotated factor takes the position and
    the sign of the original factor that it is most like.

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
    rotation = varimax(loadings)
    turned = loadings @ rotation
    fitted = np.linalg.lstsq(turned, turned * np.abs(turned) ** (power - 1))[0]
    lengths = np.linalg.norm(fitted, axis=0)
    if not lengths.all() or np.linalg.cond(fitted / lengths) > 1e6:  # Some factor loads on nothing.
        return rotation
    return rotation @ (fitted * np.linalg.norm(np.linalg.inv(fitted), axis=1))
