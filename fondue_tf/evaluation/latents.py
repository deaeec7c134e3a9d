"""The mean, variance and sampled representations of some rows."""

from typing import NamedTuple

import numpy as np
from keras import ops

from fondue_tf.data.dataset import Part
from fondue_tf.evaluation.losses import paired_noise
from fondue_tf.models import VAE, inference


class Representations(NamedTuple):
    """Three arrays of shape (rows, latent_dim)."""

    mean: np.ndarray
    variance: np.ndarray
    sampled: np.ndarray


def represent(model: VAE, part: Part, seed: int, *, aligned: bool = False) -> Representations:
    """Encode the rows, drawing one sample for each.

    `aligned` is for counting unused latents. If the covariance has no preferred axes, the latents
    are rotated to the principal axes of the means, so that each unused direction is an axis.
    """
    covariance, parts, axes = model.covariance, [], None
    if aligned and not covariance.has_own_axes:
        means = model.encode(part).astype(np.float64)
        axes = np.linalg.eigh(means.T @ means).eigenvectors[:, ::-1].astype(np.float32)
    for span, batch in inference.batches(model, part):
        mean, parameters = model.infer(batch)
        noise = ops.convert_to_tensor(paired_noise(seed, 0, span, covariance.noise_dim))
        sampled = mean + covariance.deviation(parameters, noise)
        variance = covariance.variances(parameters)
        if axes is not None:
            variance = ops.sum(ops.square(ops.matmul(axes.T, covariance.scale(parameters))), -1)
            mean, sampled = ops.matmul(mean, axes), ops.matmul(sampled, axes)
        parts.append([ops.convert_to_numpy(tensor) for tensor in (mean, variance, sampled)])
    return Representations(*np.concatenate(parts, axis=1))
