"""Between a `VAE` and the flat settings that a run folder records."""

from collections.abc import Mapping
from typing import Any

from fondue_tf.errors import ConfigError
from fondue_tf.models import registry
from fondue_tf.models.likelihoods import Gaussian, Likelihood
from fondue_tf.models.vae import VAE


def likelihood_of(settings: Mapping[str, Any], is_image: bool) -> Likelihood:
    """The likelihood that the settings describe."""
    likelihood = registry.get_likelihood(settings["likelihood"], is_image)
    if "noise_scale" not in settings:
        return likelihood
    if not isinstance(likelihood, Gaussian):
        raise ConfigError(
            "--noise_scale is for the Gaussian likelihood. Add --likelihood=gaussian, or drop it."
        )
    return Gaussian(settings["noise_scale"])


def build(settings: Mapping[str, Any], shape: registry.Shape, latent_dim: int, seed: int) -> VAE:
    """The model that resolved settings describe."""
    return VAE(
        shape,
        latent_dim,
        covariance=settings["covariance"],
        architecture=settings["architecture"],
        likelihood=likelihood_of(settings, is_image=len(shape) == 3),
        beta=settings["beta"],
        seed=seed,
    )


def describe(model: VAE) -> dict[str, Any]:
    """A model's settings, with `auto` resolved, apart from its latent size."""
    settings = {
        "architecture": model.architecture,
        "covariance": registry.name_of(model.covariance),
        "likelihood": registry.name_of(model.likelihood),
        "beta": model.beta,
    }
    if isinstance(model.likelihood, Gaussian):
        settings["noise_scale"] = model.likelihood.scale
    return settings
