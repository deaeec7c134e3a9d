"""Describes the latents of the model behind an answer."""

import numpy as np

from fondue_tf.dimension import latent_statistics
from fondue_tf.records import Fit


def fit_of_posteriors(mean: np.ndarray, variance: np.ndarray) -> Fit:
    """Describe a model's latents, from the means and variances of some rows' posteriors."""
    kl = latent_statistics.latent_kl(mean, variance)
    in_use, types = (
        latent_statistics.informative_dim(kl),
        latent_statistics.variable_types(variance),
    )
    return Fit(len(kl), 0, None, in_use, tuple(kl.tolist()), types)
