"""Measures the non-linear part that ratings and yes/no answers add to a table's correlations.

If two columns are steps cut from normals that correlate at r, their own correlation is the sum of
aₖ bₖ rᵏ, where aₖ and bₖ are the Hermite coefficients of their steps (Mehler's formula). Only the
first term follows a factor model. The others, called the curvature here, would show up as spurious
"difficulty factors", which group the items by how skewed they are.
"""

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from scipy.special import factorial, ndtri

# The terms of Mehler's sum that are kept. The rest add under 0.01 to a correlation, up to r = 0.85.
_TERMS = 10
# A column counts as tied if one value fills this share of its rows. Finer steps change a
# correlation by less than 0.001.
_HEAVY_TIE = 0.15
_NEWTON_STEPS = 6


def curvature(values: np.ndarray, correlations: np.ndarray) -> np.ndarray:
    """Return the part of each correlation that comes from ties, for standardised columns."""
    coefficients = hermite_coefficients(values)
    found = np.zeros_like(correlations)
    tied = np.flatnonzero(coefficients[1:].any(axis=0))
    if len(tied) < 2:
        return found
    pairs = np.ix_(tied, tied)
    coefficients = coefficients[:, tied]
    linear = np.outer(coefficients[0], coefficients[0])
    seen = correlations[pairs]
    latent = np.clip(seen / linear, -1, 1)
    for _ in range(_NEWTON_STEPS):
        total, slope = _series(coefficients, latent)
        latent = np.clip(latent + (seen - total) / np.maximum(slope, linear / 2), -1, 1)
    found[pairs] = _series(coefficients, latent)[0] - linear * latent
    np.fill_diagonal(found, 0)
    return found


def hermite_coefficients(values: np.ndarray) -> np.ndarray:
    """Return each column's Hermite coefficients, as (degrees from 1, columns).

    The first is the column's correlation with the normal variable from which it is cut.
    """
    return np.array([_hermite(column) for column in np.ascontiguousarray(values.T)]).T


def _series(coefficients: np.ndarray, latent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return Mehler's sum and its slope, by Horner's rule."""
    total = np.zeros_like(latent)
    slope = np.zeros_like(latent)
    for degree in coefficients[::-1]:
        weight = np.outer(degree, degree)
        slope = slope * latent + total + weight
        total = (total + weight) * latent
    return total, slope


def _hermite(column: np.ndarray) -> np.ndarray:
    steps, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    if len(steps) < 2 or counts.max() < _HEAVY_TIE * counts.sum():
        return np.eye(_TERMS)[0]
    cuts = ndtri(np.cumsum(counts)[:-1] / counts.sum())
    jumps = np.diff(steps) * np.exp(-(cuts**2) / 2) / np.sqrt(2 * np.pi)
    return jumps @ hermevander(cuts, _TERMS - 1) / np.sqrt(factorial(np.arange(1, _TERMS + 1)))
