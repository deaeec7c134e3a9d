"""Finds the turn and stretch after which distances between latents are those between their rows.

Training gives every latent about the same variance, however little it tells. So the data is
regressed on the latents, and they are measured by how far they move it.
"""

from typing import Any

import numpy as np
from keras import ops

from fondue_tf.models import VAE, inference
from fondue_tf.preprocessing.base import dense_sample
from fondue_tf.records.calibration import Scaling

_ROWS = 4_000
_IDLE = 1e-3  # of the prior's variance. The means of a latent that isn't in use vary less.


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
    # The covariates take their own part, so that a batch doesn't come back into the distances.
    design = np.hstack([means, np.concatenate(covariates)])
    design -= design.mean(axis=0)
    ridge = _IDLE * min(means.var(axis=0).max(), 1) + 1e-12
    gram = design.T @ design / len(design) + ridge * np.eye(design.shape[1])
    slopes = np.linalg.solve(gram, design.T @ np.concatenate(values) / len(design))
    slopes = slopes[: model.latent_dim]
    squares, axes = np.linalg.eigh(slopes @ slopes.T)
    matrix = axes * np.sqrt(np.maximum(squares, 0))
    # One more turn keeps the distances, and puts the most variance first.
    scaled = (means - centre) @ matrix
    matrix = matrix @ np.linalg.eigh(scaled.T @ scaled).eigenvectors[:, ::-1]
    largest = matrix[np.abs(matrix).argmax(axis=0), np.arange(len(matrix))]
    matrix *= np.where(largest < 0, -1, 1)
    model.scaling = Scaling(tuple(centre.tolist()), tuple(map(tuple, matrix.tolist())))
