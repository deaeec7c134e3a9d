"""The layer that a covariance of the posterior subclasses."""

import abc
from typing import Any, TypeAlias

import keras
from keras import ops

from fondue_tf.backend import Tensor
from fondue_tf.models.networks import seeded

Parameters: TypeAlias = dict[str, Tensor]


class Covariance(keras.Layer, abc.ABC):
    """The covariance Σ(x) of q(z | x) = N(μ(x), Σ(x)): its weights, its sampling and its KL.

    `call` turns the encoder's features into parameters, a dict of tensors with the batch first,
    whose meaning is the subclass's own affair. The other methods read them. A subclass makes
    its weights in `build`, where `latent_dim` and `seed` are known.

    Attributes:
        is_bound: Whether `kl` is a true KL, so that the loss bounds the likelihood.
    """

    is_bound = True
    latent_dim: int
    seed: int

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})

    def attach(self, latent_dim: int, seed: int) -> None:
        """Called by the `VAE` before the layer is built."""
        self.latent_dim, self.seed = latent_dim, seed

    def head(self, name: str, units: int, features_shape: tuple[int, ...]) -> keras.Layer:
        """A built, seeded, linear layer from the features, for use in `build`."""
        layer = keras.layers.Dense(units, **seeded(name, self.seed))
        layer.build(features_shape)
        return layer

    @property
    def noise_dim(self) -> int:
        """How many standard normals make one sample."""
        return self.latent_dim

    @abc.abstractmethod
    def call(self, features: Tensor, inputs: Tensor) -> Parameters:
        """The parameters of Σ. `inputs` are the data themselves, for what is keyed on a datum."""

    @abc.abstractmethod
    def deviation(self, parameters: Parameters, noise: Tensor) -> Tensor:
        """z − μ = A·noise, where AAᵀ = Σ: from (n, noise_dim) to (n, latent_dim)."""

    @abc.abstractmethod
    def variances(self, parameters: Parameters) -> Tensor:
        """The diagonal of Σ: (n, latent_dim)."""

    @abc.abstractmethod
    def log_determinant(self, parameters: Parameters) -> Tensor:
        """log |Σ|: (n,)."""

    @abc.abstractmethod
    def distribution(self, mean: Tensor, parameters: Parameters) -> Any:
        """N(μ, Σ) as a TensorFlow Probability distribution."""

    def kl(self, mean: Tensor, parameters: Parameters) -> Tensor:
        """KL(N(μ, Σ) ‖ N(0, I)) = ½ (tr Σ + μᵀμ − J − log |Σ|), for each datum."""
        moments = ops.sum(self.variances(parameters) + ops.square(mean) - 1, axis=-1)
        return 0.5 * (moments - self.log_determinant(parameters))
