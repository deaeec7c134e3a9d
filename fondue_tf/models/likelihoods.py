"""The distributions of a datum given the decoder's output."""

import abc
import math
from typing import Any

import numpy as np
from keras import ops
from scipy.special import logit

from fondue_tf.backend import Tensor
from fondue_tf.models.networks import serializable
from fondue_tf.records.settings import checked


class Likelihood(abc.ABC):
    """p(x | z), independent over the pixels or columns.

    Attributes:
        unit_interval: Whether the data must lie in [0, 1].
        start_log_variance: Where the posterior's log σ² starts.
    """

    unit_interval = False
    start_log_variance = 0.0

    @abc.abstractmethod
    def negative_log_density(self, inputs: Tensor, outputs: Tensor) -> Tensor:
        """−log p of each input value, given the decoder's output for it."""

    @abc.abstractmethod
    def mean(self, outputs: Tensor) -> Tensor:
        """The expected input, given the decoder's output."""

    def output_for(self, mean: np.ndarray) -> np.ndarray:
        """The inverse of `mean`. A search uses it to measure a model against a plain guess."""
        return mean

    def loss(self, inputs: Tensor, outputs: Tensor) -> Tensor:
        """The reconstruction term of each datum, in nats: a sum over its values, not a mean."""
        flat = (-1, math.prod(inputs.shape[1:]))
        values = self.negative_log_density(ops.reshape(inputs, flat), ops.reshape(outputs, flat))
        return ops.sum(values, axis=1)

    def get_config(self) -> dict[str, Any]:
        return {}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Likelihood":
        return cls(**config)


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
