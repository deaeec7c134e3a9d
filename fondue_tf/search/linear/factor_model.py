"""Maximum-likelihood factor analysis of the cells that were measured."""

import functools
from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import eigsh

from fondue_tf.data.blocks import chunks
from fondue_tf.preprocessing.factors import LEAST_NOISE
from fondue_tf.search.linear import ties

_MOST_ITERATIONS = 30
# A fit has converged once no column's noise changes by more than this share in an iteration.
_SETTLED_NOISE = 0.003
_MOST_REFILLS = 25
# EM has converged once no covariance changes by more than this many standard errors.
_SETTLED_COVARIANCE = 0.1
_BLOCK_VALUES = 2**22
# Lanczos's method is quicker than a full eigendecomposition if there are more columns than the
# first number, plus the second for each eigenvector that is wanted.
_LANCZOS_COLUMNS = 80
_LANCZOS_COLUMNS_FOR_EACH = 6


class Posterior(NamedTuple):
    """The factors of some rows: (rows, factors) means, and (rows, factors, factors) covariances."""

    means: np.ndarray
    covariances: np.ndarray


class FactorModel(NamedTuple):
    """x = loadings · z + noise, for centred columns and standard normal z.

    Attributes:
        loadings: An array of (columns, factors), with the strongest factor first.
        noise: The variance of each column's noise.
    """

    loadings: np.ndarray
    noise: np.ndarray

    @property
    def size(self) -> int:
        return self.loadings.shape[1]

    @property
    def covariance(self) -> np.ndarray:
        return self.loadings @ self.loadings.T + np.diag(self.noise)

    @property
    def strengths(self) -> np.ndarray:
        """Each factor's signal-to-noise ratio: the sum over the columns of loading² / noise."""
        return np.square(self.loadings).T @ (1 / self.noise)

    def misfit(self, covariance: np.ndarray) -> float:
        """Return the mean of `losses` over complete rows that have this covariance."""
        weights = self.loadings / self.noise[:, None]
        precision = self.loadings.T @ weights + np.eye(self.size)
        explained = np.trace(np.linalg.solve(precision, weights.T @ covariance @ weights))
        volume = np.linalg.slogdet(precision).logabsdet + np.log(2 * np.pi * self.noise).sum()
        return float(volume + np.diag(covariance) @ (1 / self.noise) - explained) / 2

    def posterior(self, values: np.ndarray) -> Posterior:
        """Infer the factors of some rows from the cells that aren't NaN."""
        is_measured = ~np.isnan(values)
        weights = self.loadings / self.noise[:, None]
        pulls = np.where(is_measured, values, 0) @ weights
        shape = (len(values), self.size, self.size)
        if is_measured.all():
            shared = np.linalg.inv(self.loadings.T @ weights + np.eye(self.size))
            return Posterior(pulls @ shared, np.broadcast_to(shared, shape))
        products = (weights[:, :, None] * self.loadings[:, None]).reshape(len(weights), -1)
        covariances = np.linalg.inv((is_measured @ products).reshape(shape) + np.eye(self.size))
        return Posterior((covariances @ pulls[:, :, None])[:, :, 0], covariances)

    def blocks(self, values: np.ndarray) -> list[np.ndarray]:
        """Return blocks of row indices: all complete rows first, then small blocks of the rest."""
        has_gaps = np.isnan(values).any(axis=1)
        holed = np.flatnonzero(has_gaps)
        spans = chunks(len(holed), self.loadings.size, _BLOCK_VALUES)
        return [np.flatnonzero(~has_gaps), *(holed[span] for span in spans)]

    def scores(self, values: np.ndarray) -> np.ndarray:
        """Return the posterior mean of each row's factors."""
        scores = np.empty((len(values), self.size))
        for rows in self.blocks(values):
            scores[rows] = self.posterior(values[rows]).means
        return scores

    def losses(self, values: np.ndarray) -> np.ndarray:
        """Return minus the log density of each row's measured cells."""
        losses = np.empty(len(values))
        for rows in self.blocks(values):
            means, covariances = self.posterior(values[rows])
            misses = np.square(values[rows] - means @ self.loadings.T) / self.noise
            cells = np.nansum(misses + np.log(2 * np.pi * self.noise), axis=1)
            is_shared = not covariances.strides[0]
            volumes = np.linalg.slogdet(covariances[:1] if is_shared else covariances).logabsdet
            losses[rows] = (cells + np.square(means).sum(axis=1) - volumes) / 2
        return losses


class Fitted(NamedTuple):
    """A model, and its estimate of the covariance that the table would have without gaps."""

    model: FactorModel
    covariance: np.ndarray


class Sample:
    """Standardised columns with NaN for a missing cell, ready to be fitted at any size.

    Attributes:
        values: The rows.
        overlap: For each pair of columns, the share of the rows in which both were measured.
        pairwise: The correlation of each pair of columns, in the rows where both were measured.
    """

    def __init__(self, values: np.ndarray) -> None:
        self.values = values
        self.rows, self.width = values.shape
        is_measured = ~np.isnan(values)
        self.has_gaps = not is_measured.all()
        self.overlap = np.ones((self.width, self.width))
        if self.has_gaps:
            marks = is_measured.astype(np.float32)
            self.overlap = (marks.T @ marks).astype(float) / self.rows
        zeroed = np.where(is_measured, values, 0)
        self.pairwise = zeroed.T @ zeroed / np.maximum(self.rows * self.overlap, 1)
        whole = zeroed[is_measured.all(axis=1)]
        self._whole_products = whole.T @ whole if self.has_gaps else self.rows * self.pairwise

    @functools.cached_property
    def _correction(self) -> np.ndarray:
        """The matrix added to each covariance: a floor on the noise, minus `ties.curvature`."""
        curvature = self.overlap * ties.curvature(self.values, self.pairwise)
        return LEAST_NOISE**2 * np.eye(self.width) - curvature

    def independent(self) -> Fitted:
        """Return the model with no factor."""
        variances = np.diag(self.pairwise) + LEAST_NOISE**2
        covariance = self.overlap * self.pairwise + self._correction
        np.fill_diagonal(covariance, variances)
        return Fitted(FactorModel(np.empty((self.width, 0)), variances), covariance)

    def fit(self, size: int, start: Fitted) -> Fitted:
        """Fit `size` factors, starting from an earlier fit. With gaps, this is the EM algorithm."""
        covariance = start.covariance
        model = _factorise(covariance, size, start.model.noise)
        for _ in range(_MOST_REFILLS if self.has_gaps else 0):
            before, covariance = covariance, self.expected_covariance(model)
            model = _factorise(covariance, size, model.noise)
            if np.abs(covariance - before).max() * np.sqrt(self.rows) < _SETTLED_COVARIANCE:
                break
        return Fitted(model, covariance)

    def expected_covariance(self, model: FactorModel) -> np.ndarray:
        """Return the covariance of the whole table, averaged over what its gaps could hold."""
        products = self._whole_products.copy()
        for rows in model.blocks(self.values)[1:]:
            values = self.values[rows]
            is_missing = np.isnan(values)
            means, covariances = model.posterior(values)
            filled = np.where(is_missing, means @ model.loadings.T, values)
            products += filled.T @ filled + np.diag(is_missing.sum(axis=0) * model.noise)
            # Two gaps in one row also covary, through the uncertainty about that row's factors.
            marks = is_missing.astype(np.float32)
            doubts = covariances.astype(np.float32) @ model.loadings.T.astype(np.float32)
            doubts *= marks[:, None]
            summed = marks.T @ doubts.reshape(len(rows), -1)
            summed = summed.reshape(self.width, model.size, self.width)
            products += np.einsum("if,ifj->ij", model.loadings, summed)
        return products / self.rows + self._correction


def leading_axes(
    covariance: np.ndarray, noise: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the largest eigenvalues, and their vectors, with each column in units of its noise."""
    width = len(noise)
    scaled = covariance / np.sqrt(np.outer(noise, noise))
    if width > _LANCZOS_COLUMNS + _LANCZOS_COLUMNS_FOR_EACH * count:
        first = np.random.default_rng(0).standard_normal(width)
        eigenvalues, axes = eigsh(scaled, count, which="LA", v0=first, tol=1e-6)
    else:
        eigenvalues, axes = (each[..., -count:] for each in np.linalg.eigh(scaled))
    return eigenvalues[::-1], axes[:, ::-1]


def likeliest_loadings(covariance: np.ndarray, noise: np.ndarray, size: int) -> np.ndarray:
    """Return the maximum-likelihood loadings for a given noise.

    The first k columns are also the solution for k factors.
    """
    eigenvalues, axes = leading_axes(covariance, noise, size)
    return np.sqrt(noise)[:, None] * axes * np.sqrt(np.maximum(eigenvalues - 1, 0))


def with_noise(covariance: np.ndarray, loadings: np.ndarray) -> FactorModel:
    """Return the model whose noise is what some loadings leave of each column's variance."""
    left = np.diag(covariance) - np.square(loadings).sum(axis=1)
    return FactorModel(loadings, np.maximum(left, LEAST_NOISE**2))


def _factorise(covariance: np.ndarray, size: int, noise: np.ndarray) -> FactorModel:
    """Fit a factor model by updating the loadings and the noise in turn, until they converge."""
    for _ in range(_MOST_ITERATIONS):
        model = with_noise(covariance, likeliest_loadings(covariance, noise, size))
        if np.abs(model.noise / noise - 1).max() < _SETTLED_NOISE:
            break
        noise = model.noise
    return model
