"""The layer that a covariance of the posterior subclasses."""

import abc
from typing import Any, TypeAlias

import keras
import numpy as np
from keras import ops

from fondue_tf.backend import Tensor
from fondue_tf.errors import ConfigError
from fondue_tf.models.networks import seeded
from fondue_tf.records.limits import MAX_LATENTS

Parameters: TypeAlias = dict[str, Tensor]


class Covariance(keras.Layer, abc.ABC):
    """The covariance Σ(x) of q(z | x) = N(μ(x), Σ(x)): its weights, its sampling and its KL.

    `call` turns the encoder's features into parameters, a dict of tensors with the batch first,
    whose meaning is the subclass's own affair. The other methods read them. A subclass makes
    its weights in `build`, where `latent_dim` and `seed` are known.

    Attributes:
        is_bound: Whether `kl` is a true KL, so that the loss bounds the likelihood.
        has_prior: Whether the latents are trained towards a prior, from which to sample.
        has_own_axes: Whether Σ favours the latents' own axes. If not, idle directions can lie
            anywhere, and a search turns to the principal axes of the means before it counts them.
        why_not_searchable: The reason, if no search can use this covariance.
        max_latents: The largest latent size that it takes.
        start_log_variance: About where log σ² should start. The `VAE` sets it before `build`.
    """

    is_bound = True
    has_prior = True
    has_own_axes = True
    why_not_searchable: str | None = None
    max_latents = MAX_LATENTS
    start_log_variance = 0.0
    latent_dim: int
    seed: int

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})

    def attach(self, latent_dim: int, seed: int) -> None:
        """Called by the `VAE` before the layer is built."""
        if latent_dim > self.max_latents:
            raise ConfigError(
                f"latent_dim is {latent_dim:,}, and the limit with a {type(self).__name__} "
                f"covariance is {self.max_latents:,}. Lower it, or use --covariance=diagonal."
            )
        self.latent_dim, self.seed = latent_dim, seed

    def head(
        self, name: str, units: int, shape: tuple[int, ...], gain: float = 1.0, bias: Any = 0.0
    ) -> keras.Layer:
        """A built, seeded, linear layer on features of this shape, for use in `build`.

        `gain` scales its first weights, and `bias` is its first bias.
        """
        start = keras.initializers.Constant(bias)
        layer = keras.layers.Dense(units, bias_initializer=start, **seeded(name, self.seed, gain))
        layer.build(shape)
        return layer

    @property
    def noise_dim(self) -> int:
        """How many standard normals make one sample."""
        return self.latent_dim

    @property
    def values_per_datum(self) -> int:
        """About how many numbers one datum's parameters hold, which sizes the batches."""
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

    def start(self, variances: np.ndarray) -> None:
        """Begin with about these variances for every datum, if that can be done."""

    def gated(self, parameters: Parameters, is_on: Tensor) -> Parameters:
        """Return the parameters with the latents that are off at the prior, if that can be done."""
        return parameters

    def latent_axes(self) -> list[tuple[Any, int]] | None:
        """List the weights that have an axis for the latents, or None if a latent has none."""
        return None

    def scale(self, parameters: Parameters) -> Tensor:
        """A itself: (n, latent_dim, noise_dim)."""
        ones = ops.ones_like(self.variances(parameters)[:, :1])
        units = np.eye(self.noise_dim, dtype="float32")
        return ops.stack([self.deviation(parameters, ones * unit) for unit in units], axis=-1)

    def trace(self, parameters: Parameters) -> Tensor:
        """tr Σ: (n,)."""
        return ops.sum(self.variances(parameters), axis=-1)

    def kl(self, mean: Tensor, parameters: Parameters) -> Tensor:
        """KL(N(μ, Σ) ‖ N(0, I)) = ½ (tr Σ + μᵀμ − J − log |Σ|), for each datum.

        The RP paper's equation 5 prints the negative of this.
        """
        moments = self.trace(parameters) + ops.sum(ops.square(mean), axis=-1) - self.latent_dim
        return 0.5 * (moments - self.log_determinant(parameters))
