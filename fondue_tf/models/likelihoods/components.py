"""The likelihood of the principal components of images."""

import math

import numpy as np
from keras import ops

from fondue_tf.backend import Tensor
from fondue_tf.models.likelihoods.base import Likelihood
from fondue_tf.models.linear_start import LinearFit
from fondue_tf.preprocessing import Batch
from fondue_tf.preprocessing.image_components import ImageComponents


class Components(Likelihood):
    """A normal with one variance, as in probabilistic PCA (Tipping and Bishop, 1999).

    The schema fixes the variance. A learned one would keep shrinking, so that ever finer detail
    would be worth a latent.
    """

    schema = ImageComponents

    def __init__(self, schema: ImageComponents) -> None:
        self._variance = schema.noise

    def start(self, batch: Batch, fit: LinearFit) -> tuple[np.ndarray, np.ndarray]:
        """Return the decoder's slopes and bias."""
        return fit.slopes, fit.centre

    def negative_log_density(self, inputs: Tensor, outputs: Tensor) -> Tensor:
        squares = ops.square(inputs - outputs) / self._variance
        return 0.5 * (squares + math.log(2 * math.pi * self._variance))

    def mean(self, outputs: Tensor) -> Tensor:
        return outputs

    def baseline(self, batch: Batch, mean: np.ndarray) -> Tensor:
        return -self.negative_log_density(batch.inputs, mean)
