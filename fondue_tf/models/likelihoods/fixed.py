"""The likelihoods whose noise is fixed."""

import math
from typing import Any

import numpy as np
from keras import ops
from scipy.special import logit

from fondue_tf.backend import Tensor
from fondue_tf.models.likelihoods.base import Likelihood
from fondue_tf.models.networks import serializable
from fondue_tf.records.settings import checked


@serializable
class Bernoulli(Likelihood):
    """Cross-entropy between logits and values in [0, 1], which are not binarised."""

    unit_interval = True

    def negative_log_density(self, inputs: Tensor, outputs: Tensor) -> Tensor:
        return ops.softplus(outputs) - inputs * outputs

    def mean(self, outputs: Tensor) -> Tensor:
        return ops.sigmoid(outputs)

    def output_for(self, mean: np.ndarray) -> np.ndarray:
        return logit(np.clip(mean, 1e-4, 1 - 1e-4))


@serializable
class Gaussian(Likelihood):
    """Normal noise around the decoder's output.

    Args:
        scale: Its fixed standard deviation, in the units that the model sees. Variation much
            smaller than this is treated as noise, and earns no latent.
    """

    # With a large scale and many latents, a posterior that starts at the prior drowns the signal
    # in its noise, and the model collapses before the decoder has learned to listen.
    start_log_variance = -3.0

    def __init__(self, scale: float = 0.5) -> None:
        self.scale = checked("noise_scale", scale)

    @classmethod
    def for_columns(cls, count: int) -> "Gaussian":
        """The default for standardised columns: 0.5 up to 64 of them, then growing as their root.

        A direction earns a latent if its variance exceeds scale². Beyond 64 columns that is 1/256
        of the table's, so repeating every column changes nothing.
        """
        return cls(round(max(0.5, math.sqrt(count) / 16), 2))

    def negative_log_density(self, inputs: Tensor, outputs: Tensor) -> Tensor:
        constant = math.log(self.scale) + 0.5 * math.log(2 * math.pi)
        return 0.5 * ops.square((inputs - outputs) / self.scale) + constant

    def mean(self, outputs: Tensor) -> Tensor:
        return outputs

    def get_config(self) -> dict[str, Any]:
        return {"scale": self.scale}
