"""The deterministic autoencoder."""

from collections.abc import Sequence
from typing import Any

from fondue_tf.errors import ConfigError
from fondue_tf.models.networks import serializable
from fondue_tf.models.point_mass import PointMass
from fondue_tf.models.vae import VAE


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

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        del config["covariance"], config["beta"]
        return config
