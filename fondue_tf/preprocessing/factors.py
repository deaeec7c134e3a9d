"""Linear factor analysis, which fills a model's missing inputs and gives its first weights."""

from typing import NamedTuple

import numpy as np

from fondue_tf.data.blocks import chunks

LEAST_NOISE = 0.03  # The smallest noise deviation, for a column with a total deviation of 1.
WIDEST = 256  # Past this many inputs, an encoder reads principal components.
FEWEST_COMPONENTS = 96

# Components read for each one that stands out from the noise, since weaker ones can still be worth
# a latent.
_SPARE_COMPONENTS = 3
_ITERATIONS = 20
_REFILL_EVERY = 4  # Missing cells are drawn again after this many iterations.
# With a larger share of missing cells, they are drawn again at every iteration, since each draw
# then moves the fit only a little.
_MANY_GAPS = 0.15
_MARGIN = 1.05  # An eigenvalue must exceed that of pure noise by this factor.


class Factors(NamedTuple):
    """The model x = loadings · z + noise, for centred columns and standard normal z.

    Attributes:
        loadings: An array of (columns, factors).
        noise: The variance of each column's noise.
    """

    loadings: np.ndarray
    noise: np.ndarray

    def fill(self, values: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        """Return the values with each NaN replaced by its mean, given the rest of its row.

        With `rng` it is a draw, which leaves the columns' variances and correlations as they are.
        """
        missing = np.isnan(values)
        filled = np.where(missing, 0, values)
        rows, rank = np.flatnonzero(missing.any(axis=1)), self.loadings.shape[1]
        weighted = self.loadings / self.noise[:, None]
        products = np.einsum("ij,ik->ijk", weighted, self.loadings).reshape(len(weighted), rank**2)
        for span in chunks(len(rows), max(rank**2, len(weighted)), 2**21):
            some = rows[span]
            # For a conditional draw, sample a whole row from the model, then correct it by the
            # conditional mean of its differences from the measured cells.
            drawn = 0.0 if rng is None else self._sample(len(some), rng)
            pulls = (~missing[some] * (filled[some] - drawn)) @ weighted
            precision = (~missing[some] @ products).reshape(len(some), rank, rank) + np.eye(rank)
            scores = np.linalg.solve(precision, pulls[..., None])[..., 0]
            filled[some] += missing[some] * (drawn + scores @ self.loadings.T)
        return filled

    def _sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        common = rng.standard_normal((count, self.loadings.shape[1])) @ self.loadings.T
        return common + np.sqrt(self.noise) * rng.standard_normal(common.shape)


def fit_factors(values: np.ndarray, most: int, fixed_noise: np.ndarray) -> Factors:
    """Fit the factors that stand out from chance, and at most `most` of them.

    Args:
        values: Centred columns, with NaN for a missing value.
        most: The largest number of factors.
        fixed_noise: The variance of each column's noise, or 0 where it is to be fitted.
    """
    present = ~np.isnan(values)
    counts = np.maximum(present.sum(axis=0), 1)
    share_missing = 1 - present.mean()
    period = 1 if share_missing > _MANY_GAPS else _REFILL_EVERY
    rng = np.random.default_rng(0)
    filled = np.where(present, values, 0).astype(np.float32)
    noise = np.square(filled).sum(axis=0) / counts
    # The largest eigenvalue that independent columns reach (Marchenko and Pastur, 1967). Only
    # measured cells count as rows, since drawn ones add no information.
    edge = _MARGIN * (1 + np.sqrt(np.count_nonzero(noise) / counts.mean())) ** 2
    axes = None
    loadings = np.empty((len(noise), 0))
    for iteration in range(1, _ITERATIONS + 1):
        noise = np.where(fixed_noise > 0, fixed_noise, np.maximum(noise, LEAST_NOISE**2))
        if share_missing and (iteration - 1) % period == 0:
            # Stochastic EM: fill the gaps with draws. Filling them with means would hide factors,
            # or create spurious noise-free ones.
            filled = Factors(loadings, noise).fill(values, rng).astype(np.float32)
        unit = np.sqrt(noise, dtype=np.float32)
        eigenvalues, axes = principal_axes(filled / unit, most, axes)
        strong = eigenvalues[eigenvalues > edge]
        loadings = unit[:, None] * axes[:, : len(strong)] * np.sqrt(strong - 1)
        found = Factors(loadings, noise)
        scores = filled @ (loadings / np.square(unit)[:, None] / strong)
        residuals = (filled - scores @ loadings.T) * present
        noise = np.square(residuals).sum(axis=0) / counts + np.square(loadings) @ (1 / strong)
    return found


def count_components(values: np.ndarray) -> int:
    """Return how many principal components of centred columns an encoder should read."""
    if values.shape[1] <= WIDEST:
        return FEWEST_COMPONENTS
    values = np.nan_to_num(values).astype(np.float32)
    edge = _MARGIN * (1 + np.sqrt(values.shape[1] / len(values))) ** 2 * np.mean(values**2)
    strong = int(np.sum(principal_axes(values, 2 * FEWEST_COMPONENTS)[0] > edge))
    return min(max(_SPARE_COMPONENTS * strong, FEWEST_COMPONENTS), values.shape[1])


def principal_axes(
    values: np.ndarray, count: int, start: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the leading eigenvalues and eigenvectors of centred columns' covariance.

    Given a `start` near the answer, one step of subspace iteration refines it.
    """
    axes, size = start, (values.shape[1], min(count, values.shape[1]))
    if axes is None:
        axes = np.random.default_rng(0).standard_normal(size, np.float32)
    for _ in range(1 if start is not None else 5):
        axes = np.linalg.qr(values.T @ (values @ axes)).Q
    scores = values @ axes
    eigenvalues, turn = np.linalg.eigh(scores.T @ scores / len(values))
    return eigenvalues[::-1], axes @ turn[:, ::-1]
