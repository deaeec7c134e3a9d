"""The factor analysis of a table's training rows, from which its networks are initialised."""

from typing import NamedTuple

import numpy as np

from fondue_tf.preprocessing import Batch, Schema
from fondue_tf.preprocessing.factors import LEAST_NOISE, fit_factors, principal_axes

# The least signal-to-noise ratio of a latent at the start. One that starts at 0 would never learn.
_LEAST_STRENGTH = 0.05
_FEW_COLUMNS = 6


class LinearFit(NamedTuple):
    """A linear VAE. On each axis of latents, any covariates come after the latents.

    Attributes:
        centre: The mean of each input.
        components: What a wide table's centred inputs are multiplied by before they are read.
        encoding: From what is read to the latents' means.
        variances: The posterior variance of each latent.
        scores: The latents' means for the rows that were fitted.
        slopes: From the latents to the centred inputs.
        noise: The residual variance of each input.
    """

    centre: np.ndarray
    components: np.ndarray | None
    encoding: np.ndarray
    variances: np.ndarray
    scores: np.ndarray
    slopes: np.ndarray
    noise: np.ndarray


def fit_linear(
    schema: Schema,
    batch: Batch,
    size: int,
    components: int | None,
    noise_shares: np.ndarray | None = None,
) -> LinearFit:
    """Fit a factor analysis with `size` latents.

    The encoder reads `components` principal components, or the inputs themselves if that is None.
    With `noise_shares`, each input's share of noise, this is the maximum-likelihood fit. Without,
    it is only a starting point, which leaves some variance for spare latents to learn from.
    """
    # A level's noise is fixed at its frequency, so that the one-hot columns of a single category
    # don't look like a factor.
    values, _, fixed = schema.linear(batch)
    centre, covariates = values.mean(axis=0), batch.covariates
    covariates = np.empty((len(values), 0), np.float32) if covariates is None else covariates
    effects = np.linalg.lstsq(covariates, values - centre, 1e-4)[0]
    rest = values - centre - covariates @ effects

    if noise_shares is None:
        unit = _deviations_with_spares(rest, size, fixed)
        eigenvalues, axes = principal_axes(rest / unit, components or size)
    else:
        noise = np.maximum(noise_shares * rest.var(axis=0), LEAST_NOISE**2)
        unit = np.sqrt(np.where(fixed > 0, fixed, noise), dtype=np.float32)
        # Use an exact eigendecomposition, since subspace iteration wouldn't separate a faint factor
        # from the noise.
        covariance = (rest / unit).T.astype(float) @ (rest / unit) / len(rest)
        eigenvalues, axes = (
            x[..., ::-1][..., : components or size] for x in np.linalg.eigh(covariance)
        )
    eigenvalues = np.maximum(eigenvalues, 1 + _LEAST_STRENGTH)
    leading = _padded(eigenvalues, size, 1 + _LEAST_STRENGTH)
    loadings = _padded(unit[:, None] * axes, size) * np.sqrt(leading - 1)
    encoding = linear = loadings / np.square(unit)[:, None] / leading
    whitening = None
    # Whiten the leading components. The rest share the last one's scale, so they stay small.
    if components:
        whitening = axes / unit[:, None] / np.sqrt(np.maximum(eigenvalues, leading[-1]))
        linear = np.eye(components, size) * np.sqrt(1 - 1 / leading)
    return LinearFit(
        centre=centre,
        components=whitening,
        encoding=np.vstack([linear, -effects @ encoding]),
        variances=1 / leading,
        scores=np.hstack([rest @ encoding, covariates]),
        slopes=np.vstack([loadings.T, effects]),
        noise=np.maximum(rest.var(axis=0) - np.square(loadings).sum(axis=1), np.square(unit)),
    )


def _deviations_with_spares(values: np.ndarray, size: int, fixed: np.ndarray) -> np.ndarray:
    """Return each input's noise deviation, reduced to leave some variance for the spare latents.

    Without that, the model would never find columns that are dependent but uncorrelated, such as
    the coordinates of a circle.
    """
    noise = fit_factors(values, size, fixed).noise
    # With many columns, the spare latents get at most half of the noise variance. If they got much
    # more, the learned noise would be slow to recover it.
    spare = max(1 - size / len(noise), 0.1 if len(noise) <= _FEW_COLUMNS else 0.5)
    return np.sqrt(np.where(fixed > 0, noise, spare * noise), dtype=np.float32)


def _padded(array: np.ndarray, size: int, value: float = 0.0) -> np.ndarray:
    """Cut or extend the last axis to a size."""
    extra = [(0, 0)] * (array.ndim - 1) + [(0, max(size - array.shape[-1], 0))]
    return np.pad(array, extra, constant_values=value)[..., :size]
