"""Starts a `TableVAE` as the factor analysis of its training rows."""

import numpy as np
from keras import ops

from fondue_tf.datasets.dataset import Part
from fondue_tf.datasets.preprocessing.factors import fit_factors, principal_axes
from fondue_tf.datasets.preprocessing.schema import ColumnSchema, dense_sample
from fondue_tf.models.diagonal import Diagonal
from fondue_tf.models.table_vae import TableVAE
from fondue_tf.models.vae import VAE

_ROWS = 4_000
_LEAST_STRENGTH = 0.05  # A latent that starts with none would never learn.
_FEW_COLUMNS = 6
_DOUBTED_COUNTS = 100  # The slopes of a column with only this many counts are halved.


def start_linear(model: VAE, part: Part) -> None:
    """Set an untrained `TableVAE`'s weights from some rows. Any other model is left as it is."""
    if not isinstance(model, TableVAE):
        return
    schema, encoder, size = model.preprocessing, model.encoder, model.latent_dim
    batch = schema.batch(dense_sample(part, _ROWS))
    values, fixed = batch.inputs, np.zeros(batch.inputs.shape[1])
    if isinstance(schema, ColumnSchema):
        fixed = schema.centre  # With its share as its noise, a category alone shows no factor.
    else:
        total = ops.convert_to_numpy(model.likelihood.typical_total)
        values = log_normalised(values, total)
        encoder.total.assign(total)
    centre = values.mean(axis=0)
    told = np.empty((len(values), 0), np.float32) if batch.covariates is None else batch.covariates
    effects = np.linalg.lstsq(told, values - centre, 1e-4)[0]
    rest = values - centre - told @ effects

    # The spare latents start in use, on part of the noise. Columns that depend on each other
    # with no correlation, as those of a circle do, would otherwise never be looked at.
    noise = fit_factors(rest, size, fixed).noise
    # With many columns, giving them much more than half makes the noise slow to take it back.
    spare = max(1 - size / len(noise), 0.1 if len(noise) <= _FEW_COLUMNS else 0.5)
    unit = np.sqrt(np.where(fixed > 0, noise, spare * noise), dtype=np.float32)
    read = encoder.linear.shape[0] - told.shape[1]
    eigenvalues, axes = principal_axes(rest / unit, size if encoder.axes is None else read)
    eigenvalues = np.maximum(eigenvalues, 1 + _LEAST_STRENGTH)
    leading = _padded(eigenvalues, size, 1 + _LEAST_STRENGTH)
    loadings = _padded(unit[:, None] * axes, size) * np.sqrt(leading - 1)
    encoding = linear = loadings / np.square(unit)[:, None] / leading
    if encoder.axes is not None:
        # The leading components are whitened, and the rest are kept as small as they are.
        scales = np.sqrt(np.maximum(eigenvalues, leading[-1]))
        encoder.axes.assign((axes / unit[:, None] / scales).astype("float32"))
        linear = np.eye(read, size) * np.sqrt(1 - 1 / leading)

    slopes = np.vstack([loadings.T, effects])
    if isinstance(schema, ColumnSchema):
        variance = rest.var(axis=0)
        # An interval's mean varies less than the normal behind it, and a share less than its logit.
        gain = 1 / np.maximum(np.where(fixed > 0, fixed, np.minimum(values.var(axis=0), 1)), 0.05)
        is_point = np.array([not c.shares and not c.has_intervals for c in schema.described])
        is_point = is_point[schema.owners]
        slopes, bias = slopes * np.where(is_point, 1, gain), np.log(np.maximum(centre, 1e-4))
        bias = np.where(fixed > 0, bias, centre)
        left = np.maximum(variance - np.square(loadings).sum(axis=1), np.square(unit))
        model.likelihood.set_noise(np.where(is_point, left, np.clip(left * gain, 0.01, 1)))
    else:
        slopes, bias = _count_slopes(batch.inputs, np.hstack([rest @ encoding, told]))

    for variable, value in (
        (encoder.centre, centre),
        (encoder.linear, np.vstack([linear, -effects @ encoding])),
        (model.mean_layer.kernel, np.zeros(model.mean_layer.kernel.shape)),
        (model.decoder.linear, slopes),
        (model.decoder.bias, bias),
        (model.prior_weight, 1 / len(part.rows)),
    ):
        variable.assign(np.asarray(value, "float32"))
    if isinstance(model.covariance, Diagonal):
        head = model.covariance.log_variance
        head.set_weights([np.zeros(head.kernel.shape), -np.log(leading)])


def log_normalised(counts: np.ndarray, total: float) -> np.ndarray:
    """Return log(1 + counts), with each row first scaled to the same total."""
    return np.log1p(counts * (total / np.maximum(counts.sum(axis=1, keepdims=True), 1)))


def _count_slopes(counts: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the slopes and bias of each column's log share, by one step of Poisson regression."""
    totals = np.maximum(counts.sum(axis=1, keepdims=True), 1)
    shares = (counts.sum(axis=0) + 0.1) / totals.sum()
    curvature = inputs.T @ (totals * inputs) + totals.sum() * 0.1 * np.eye(inputs.shape[1])
    slopes = np.linalg.solve(curvature, inputs.T @ counts / shares - inputs.T @ totals)
    slopes = np.clip(slopes / (1 + _DOUBTED_COUNTS / (shares * totals.sum())), -1, 1)
    raised = np.exp(np.clip(inputs @ slopes, -10, 10)).mean(axis=0)
    return slopes, np.log(shares / raised)


def _padded(array: np.ndarray, size: int, value: float = 0.0) -> np.ndarray:
    """Cut or extend the last axis to a size."""
    extra = [(0, 0)] * (array.ndim - 1) + [(0, max(size - array.shape[-1], 0))]
    return np.pad(array, extra, constant_values=value)[..., :size]
