"""The deterministic autoencoder."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from keras import ops

from fondue_tf.backend import Tensor
from fondue_tf.errors import ConfigError
from fondue_tf.models import distributions
from fondue_tf.models.covariance import Covariance, Parameters
from fondue_tf.models.networks import serializable
from fondue_tf.models.vae import VAE


@serializable
class PointMass(Covariance):
    """Σ = 0, and no KL term."""

    is_bound = False
    why_not_searchable = "it has no noise, so its mean and sampled representations never part"

    def build(self, features_shape: tuple[int, ...]) -> None:
        pass

    def call(self, features: Tensor, inputs: Tensor) -> Parameters:
        return {"zeros": ops.zeros((ops.shape(features)[0], self.latent_dim), "float32")}

    def deviation(self, parameters: Parameters, noise: Tensor) -> Tensor:
        return parameters["zeros"]

    def variances(self, parameters: Parameters) -> Tensor:
        return parameters["zeros"]

    def log_determinant(self, parameters: Parameters) -> Tensor:
        return parameters["zeros"][:, 0] - np.inf

    def kl(self, mean: Tensor, parameters: Parameters) -> Tensor:
        return parameters["zeros"][:, 0]

    def distribution(self, mean: Tensor, parameters: Parameters) -> Any:
        return distributions.module().VectorDeterministic(mean)


@serializable
class Autoencoder(VAE):
    """A `VAE`'s networks and reconstruction loss, with no sampling and no KL.

    A `VAE` with β = 0 is not this: it still samples. The arguments are `VAE`'s, less `covariance`
    and `beta`.
    """

    def __init__(self, input_shape: int | Sequence[int], latent_dim: int, **kwargs: Any) -> None:
        if extra := sorted({"covariance", "beta"} & set(kwargs)):
            raise ConfigError(f"An Autoencoder has no {extra[0]}. Leave it out, or make a VAE.")
        super().__init__(
            input_shape, latent_dim, covariance=PointMass(), **{"name": "autoencoder", **kwargs}
        )

    def sample_batches(self, count: int, *, seed: int = 0) -> Iterator[np.ndarray]:
        raise ConfigError("An Autoencoder has no prior to sample from. Train a VAE.")

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        del config["covariance"], config["beta"]
        return config
