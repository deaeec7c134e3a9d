"""The layer through which a VAE scores, averages and samples its decoder's outputs."""

import abc
import math
from typing import Any

import keras
import numpy as np
from keras import ops

from fondue_tf.backend import Tensor
from fondue_tf.datasets.preprocessing import Batch

# Adam moves each weight at one pace. A noise must move faster, to follow a latent that is dropped.
QUICKER = 10.0


class LikelihoodLayer(keras.Layer, abc.ABC):
    """p(x | z), as a layer that may have weights. `outputs` are the decoder's.

    Attributes:
        output_shape: The outputs that it needs for one row.
        unit_interval: Whether the data must lie in [0, 1].
        start_log_variance: Where the posterior's log σ² starts.
    """

    unit_interval = False
    start_log_variance = 0.0

    def __init__(self, output_shape: tuple[int, ...], **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.output_shape, self.built = output_shape, True

    @property
    def constants(self) -> Any:
        """Whatever a compiled program holds of this layer, apart from its variables' shapes."""
        return None

    @abc.abstractmethod
    def log_prob(self, batch: Batch, outputs: Tensor) -> Tensor:
        """Return the log-probability of each cell, as (rows, cells). A missing cell has 0."""

    @abc.abstractmethod
    def mean(self, outputs: Tensor) -> Tensor:
        """Return the expected inputs."""

    def sample(self, outputs: Tensor, rng: np.random.Generator) -> np.ndarray:
        """Draw inputs. A likelihood whose noise was never fitted to the data gives their mean."""
        return ops.convert_to_numpy(self.mean(outputs))

    def loss(self, batch: Batch, outputs: Tensor) -> Tensor:
        """Return the reconstruction term of each row, in nats."""
        return -ops.sum(self.log_prob(batch, outputs), axis=1)

    @abc.abstractmethod
    def baseline_loss(self, batch: Batch, mean: np.ndarray) -> Tensor:
        """Return each row's loss with no latent. `mean` is that of the training inputs."""


class FixedLikelihood(LikelihoodLayer):
    """Wraps a `Likelihood`, which has no weights and takes one output for each input value."""

    def __init__(self, likelihood: Any, shape: tuple[int, ...]) -> None:
        super().__init__(shape, name="likelihood")
        self.likelihood = likelihood

    def log_prob(self, batch: Batch, outputs: Tensor) -> Tensor:
        flat = (-1, math.prod(self.output_shape))
        inputs, outputs = ops.reshape(batch.inputs, flat), ops.reshape(outputs, flat)
        return -self.likelihood.negative_log_density(inputs, outputs)

    def mean(self, outputs: Tensor) -> Tensor:
        return self.likelihood.mean(outputs)

    def loss(self, batch: Batch, outputs: Tensor) -> Tensor:
        return self.likelihood.loss(batch.inputs, outputs)

    def baseline_loss(self, batch: Batch, mean: np.ndarray) -> Tensor:
        guess = self.likelihood.output_for(mean)
        return self.loss(batch, ops.broadcast_to(guess, batch.inputs.shape))
