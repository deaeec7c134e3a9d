"""Between a `VAE` and the flat settings that a run folder records."""

from collections.abc import Mapping
from typing import Any

from fondue_tf.errors import ConfigError, check_choice
from fondue_tf.models import registry
from fondue_tf.models.autoencoder import Autoencoder, PointMass
from fondue_tf.models.covariance import Covariance
from fondue_tf.models.likelihoods import Gaussian, Likelihood
from fondue_tf.models.projections import Projected
from fondue_tf.models.vae import VAE

DETERMINISTIC = "none"  # the `covariance` setting that makes an `Autoencoder`


def likelihood_of(settings: Mapping[str, Any], shape: registry.Shape) -> Likelihood:
    """The likelihood that the settings describe."""
    likelihood = registry.get_likelihood(settings["likelihood"], shape)
    if "noise_scale" not in settings:
        return likelihood
    if not isinstance(likelihood, Gaussian):
        raise ConfigError(
            "--noise_scale is for the Gaussian likelihood. Add --likelihood=gaussian, or drop it."
        )
    return Gaussian(settings["noise_scale"])


def covariance_of(settings: Mapping[str, Any]) -> Covariance:
    """The covariance that the settings describe."""
    name = settings["covariance"]
    check_choice("covariance", name, (*registry.COVARIANCES, DETERMINISTIC))
    kind = registry.COVARIANCES.get(name, PointMass)
    if "rank" not in settings:
        return kind()
    if not issubclass(kind, Projected):
        raise ConfigError(f"--rank is for --covariance=rp or rp_diagonal, not {name}. Drop it.")
    return kind(settings["rank"])


def build(settings: Mapping[str, Any], shape: registry.Shape, latent_dim: int, seed: int) -> VAE:
    """The model that resolved settings describe."""
    covariance = covariance_of(settings)
    shared: dict[str, Any] = {
        "architecture": settings["architecture"],
        "hidden_units": settings.get("hidden_units"),
        "likelihood": likelihood_of(settings, shape),
        "seed": seed,
    }
    if isinstance(covariance, PointMass):
        return Autoencoder(shape, latent_dim, **shared)
    return VAE(shape, latent_dim, covariance=covariance, beta=settings["beta"], **shared)


def describe(model: VAE) -> dict[str, Any]:
    """A model's settings, with `auto` resolved, apart from its latent size."""
    deterministic = isinstance(model, Autoencoder)
    settings = {
        "architecture": model.architecture,
        "covariance": DETERMINISTIC if deterministic else registry.name_of(model.covariance),
        "likelihood": registry.name_of(model.likelihood),
        "beta": model.beta,
    }
    if model.hidden_units:
        settings["hidden_units"] = model.hidden_units
    if isinstance(model.covariance, Projected):
        settings["rank"] = model.covariance.rank
    if isinstance(model.likelihood, Gaussian):
        settings["noise_scale"] = model.likelihood.scale
    return settings
