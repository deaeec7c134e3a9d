"""What an encoder makes of some rows, and how much each latent carries."""

from typing import NamedTuple

import numpy as np
from keras import ops

from fondue_tf.datasets.dataset import Part
from fondue_tf.models import VAE, batching
from fondue_tf.records.seeds import generator

INFORMATIVE_KL = 0.1  # nats


class Representations(NamedTuple):
    """Three arrays of shape (rows, latent_dim)."""

    mean: np.ndarray
    variance: np.ndarray
    sampled: np.ndarray


def represent(model: VAE, part: Part, seed: int) -> Representations:
    """Encode the rows, drawing one sample for each."""
    rng = generator(seed, "representations")
    covariance, parts = model.covariance, []
    for batch in batching.batches(part, model.datum_shape, model.preprocessing):
        mean, parameters = model.infer(batch)
        sampled = mean + covariance.deviation(parameters, model.draw_noise(rng, len(batch)))
        tensors = mean, covariance.variances(parameters), sampled
        parts.append([ops.convert_to_numpy(tensor) for tensor in tensors])
    return Representations(*np.concatenate(parts, axis=1))


def latent_kl(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The KL of each latent's marginal posterior from N(0, 1), averaged over the rows."""
    variance = np.maximum(variance, np.finfo(np.float32).tiny, dtype=np.float64)
    return 0.5 * np.mean(
        np.square(mean, dtype=np.float64) + variance - 1 - np.log(variance), axis=0
    )


def informative_dim(kl: np.ndarray) -> int:
    """How many latents are in use, judged by their mean KL."""
    return int(np.sum(kl > INFORMATIVE_KL))
