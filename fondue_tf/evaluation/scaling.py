"""Finds the linear map after which distances between latents match those between their rows.

Training gives every latent about the same variance, however little information it holds. So the
data is regressed on the latents, and each direction is scaled by how far it moves the data.
"""

from typing import Any

import numpy as np
from keras import ops

from fondue_tf.models import VAE, inference
from fondue_tf.preprocessing.base import dense_sample
from fondue_tf.records.calibration import Scaling

_ROWS = 4_000
# The ridge, as a share of the prior's variance. An unused latent's means vary less than this, so
# its slope is suppressed.
_IDLE = 1e-3


def add_scaling(model: VAE, data: Any) -> None:
    """Fit a model's scaled latents on its training data. `train` and a search already do."""
    part = dense_sample(inference.rows(model, data).of_data(), _ROWS)
    latents, values, covariates = [], [], []
    for _, batch in inference.batches(model, part):
        latents.append(ops.convert_to_numpy(model.infer(batch)[0]))
        batch = batch.map(ops.convert_to_numpy)
        values.append(model.preprocessing.linear(batch).values)
        covariates.append(latents[-1][:, :0] if batch.covariates is None else batch.covariates)
    means = np.concatenate(latents, dtype=float)
    centre = means.mean(axis=0)
    # The covariates join the regression, so that a batch effect isn't credited to the latents.
    design = np.hstack([means, np.concatenate(covariates)])
    design -= design.mean(axis=0)
    ridge = _IDLE * min(means.var(axis=0).max(), 1) + 1e-12
    gram = design.T @ design / len(design) + ridge * np.eye(design.shape[1])
    slopes = np.linalg.solve(gram, design.T @ np.concatenate(values) / len(design))
    slopes = slopes[: model.latent_dim]
    squares, axes = np.linalg.eigh(slopes @ slopes.T)
    matrix = axes * np.sqrt(np.maximum(squares, 0))
    # A final rotation, which keeps distances, orders the latents by variance.
    scaled = (means - centre) @ matrix
    matrix = matrix @ np.linalg.eigh(scaled.T @ scaled).eigenvectors[:, ::-1]
    largest = matrix[np.abs(matrix).argmax(axis=0), np.arange(len(matrix))]
    matrix *= np.where(largest < 0, -1, 1)
    model.scaling = Scaling(tuple(centre.tolist()), tuple(map(tuple, matrix.tolist())))
