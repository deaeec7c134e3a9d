"""Tests whether the residual correlations of a factor model are larger than chance."""

from typing import NamedTuple

import numpy as np

from fondue_tf.search.linear.factor_model import Fitted, Sample

# The longest lag at which autocorrelation is measured, as a share of the rows.
_LAGS = 0.25
# A floor on how often two columns are measured together, as a share of the mean over all pairs. It
# limits how far the residual of a rarely measured pair is scaled up.
_LEAST_OVERLAP = 0.25


class Leftover(NamedTuple):
    """What is left of a table after some factors.

    Attributes:
        covariance: The table's covariance, with the residuals scaled up to undo their shrinking by
            gaps.
        rows: The effective sample size: the number of complete, independent, normal rows that would
            be as precise.
        eigenvalues: The variances of the remaining directions over their mean, largest first.
        chance: About the largest of these eigenvalues that noise alone would give.
        surprise: How far the first eigenvalue is above `chance`, on the scale of the Tracy–Widom
            law. In noise it is -1.2 on average, over 1 one time in twenty, and over 3 one time in
            600.
        misfit: How far the sum of the eigenvalues' squared deviations from 1 is above chance, as a
            normal score. It detects several factors that are each too faint to raise `surprise`.
    """

    covariance: np.ndarray
    rows: float
    eigenvalues: np.ndarray
    chance: float
    surprise: float
    misfit: float


def freedom(width: int, size: int) -> int:
    """Return the degrees of freedom of a model of `size` factors for `width` columns.

    >>> freedom(3, 1), freedom(9, 3)
    (0, 12)
    """
    return ((width - size) ** 2 - width - size) // 2


def leftover(sample: Sample, fitted: Fitted, is_series: bool = False) -> Leftover:
    """Test the residuals of a fit, whose degrees of freedom must be positive.

    With `is_series`, the test allows for autocorrelation between the rows.
    """
    model = fitted.model
    overlap = sample.overlap[~np.eye(sample.width, dtype=bool)].mean()
    covariance = fitted.covariance
    if sample.has_gaps:  # Rescale the residuals so that every pair has the same sampling error.
        shares = np.maximum(sample.overlap, _LEAST_OVERLAP * overlap)
        covariance = model.covariance + (covariance - model.covariance) / np.sqrt(shares * overlap)
    unit = np.sqrt(model.noise)
    misses = np.nan_to_num(sample.values - model.scores(sample.values) @ model.loadings.T) / unit
    rows = sample.rows * overlap / _unevenness(misses, sample.rows * sample.overlap)
    if is_series:
        rows /= _persistence(misses)

    eigenvalues = np.linalg.eigvalsh(covariance / np.outer(unit, unit))[::-1][model.size :]
    eigenvalues /= eigenvalues.mean()
    # The centre and scale of the largest eigenvalue of noise (Johnstone, 2001; Ma, 2012).
    width = len(eigenvalues)
    count = max(rows - 1 - model.size, 1)
    roots = np.sqrt([count - 0.5, width - 0.5])
    centre = roots.sum() ** 2 / count
    scale = roots.sum() * np.cbrt((1 / roots).sum()) / count
    # Fitting each column's noise has already taken out a part of the sampling error.
    degrees = freedom(sample.width, model.size)
    kept = np.sqrt(degrees / (width * (width + 1) / 2))
    chance = 1 + kept * (centre - 1)
    surprise = (eigenvalues[0] - chance) / (kept * scale)
    # The sum of squared deviations is about χ², and the cube root of a χ² is about normal (Wilson
    # and Hilferty, 1931).
    ratio = count / 2 * np.square(eigenvalues - 1).sum() / degrees
    variance = 2 / (9 * degrees)
    misfit = (np.cbrt(ratio) - 1 + variance) / np.sqrt(variance)
    return Leftover(covariance, rows, eigenvalues, chance, surprise, misfit)


def _unevenness(misses: np.ndarray, counts: np.ndarray) -> float:
    """Return how much more the residuals' products vary than if they were independent normals.

    They vary more when some rows are noisier than others, as with respondents who favour the ends
    of a scale.
    """
    squares = np.square(misses)
    found = np.square(squares.sum(axis=1)).sum() - np.square(squares).sum()
    covariance = misses.T @ misses / np.maximum(counts, 1)
    variances = np.diag(covariance)
    signal = np.maximum(np.square(covariance) - np.outer(variances, variances) / (counts + 1), 0)
    usual = counts * (np.outer(variances, variances) + 2 * signal)
    return max(found / max(usual.sum() - np.trace(usual), 1e-12), 1.0)


def _persistence(misses: np.ndarray) -> float:
    """Return how much autocorrelation inflates the variance of the residuals' correlations.

    This is Bartlett's formula, averaged over the pairs of columns.
    """
    count, width = misses.shape
    power = np.square(np.abs(np.fft.rfft(misses, 2 * count, axis=0)))
    lagged = np.fft.irfft(power, axis=0)[: int(_LAGS * count) + 1]
    alike = lagged[1:] / np.maximum(lagged[0], 1e-12)
    pairs = np.square(alike.sum(axis=1)).sum() - np.square(alike).sum()
    return max(1 + 2 * pairs / (width * (width - 1)), 1.0)
