"""The layer through which a VAE scores, averages and samples its decoder's outputs."""

import abc
import math
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from fondue_tf.backend import Tensor
from fondue_tf.preprocessing import Batch

# Noise parameters are multiplied by this, so that they learn faster. Adam moves all weights at
# about the same rate, which is too slow for the noise to adjust when a latent is dropped.
NOISE_PACE = 10.0


class Likelihood(keras.Layer, abc.ABC):
    """p(x | z), independent over the pixels or columns. `outputs` are the decoder's.

    A subclass needs only `negative_log_density` and `mean`.

    Attributes:
        unit_interval: Whether the data must lie in [0, 1].
        start_log_variance: Where the posterior's log σ² starts.
        schema: For a likelihood that learns its noise, the class of the schema that it is made for.
    """

    unit_interval = False
    start_log_variance = 0.0
    schema: Any = None

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # The layer is set up here, so that a subclass's constructor needn't call this one's.
        layer = super().__new__(cls)
        keras.Layer.__init__(layer, name="likelihood", dtype="float32")
        layer.built = True
        return layer

    def __init__(self) -> None:
        pass

    def negative_log_density(self, inputs: Tensor, outputs: Tensor) -> Tensor:
        """Return −log p of each input value, given the decoder's output for it."""
        raise NotImplementedError(f"Give {type(self).__name__} a negative_log_density.")

    @abc.abstractmethod
    def mean(self, outputs: Tensor) -> Tensor:
        """Return the expected inputs."""

    def output_for(self, mean: np.ndarray) -> np.ndarray:
        """Return the decoder output that gives this mean, for the baseline with no latents."""
        return mean

    def log_prob(self, batch: Batch, outputs: Tensor) -> Tensor:
        """Return the log-probability of each cell, as (rows, cells). A missing cell has 0."""
        flat = (-1, math.prod(batch.inputs.shape[1:]))
        inputs, outputs = ops.reshape(batch.inputs, flat), ops.reshape(outputs, flat)
        return -self.negative_log_density(inputs, outputs)

    def redraw(self, batch: Batch, outputs: Tensor) -> Tensor:
        """Return the expected inputs for observed rows, which may use what is known of them."""
        return self.mean(outputs)

    def sample(self, outputs: Tensor, rng: np.random.Generator) -> np.ndarray:
        """Draw inputs. A likelihood whose noise was never fitted to the data gives their mean."""
        return ops.convert_to_numpy(self.mean(outputs))

    def baseline(self, batch: Batch, mean: np.ndarray) -> Tensor:
        """Return `log_prob` with no latent. `mean` is that of the training inputs."""
        guess = ops.convert_to_tensor(self.output_for(mean), "float32")
        return self.log_prob(batch, ops.broadcast_to(guess, batch.inputs.shape))

    def get_config(self) -> dict[str, Any]:
        return {}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)
