"""Makes a model from its settings, and finds the settings of a model."""

from typing import Any

from fondue_tf.datasets import Dataset
from fondue_tf.errors import ConfigError, check_choice
from fondue_tf.models import registry
from fondue_tf.models.autoencoder import Autoencoder
from fondue_tf.models.covariance import Covariance
from fondue_tf.models.likelihoods.fixed import Gaussian
from fondue_tf.models.projections import Projected
from fondue_tf.models.triangles import Triangular
from fondue_tf.models.vae import VAE
from fondue_tf.preprocessing import Schema
from fondue_tf.records.request import Request
from fondue_tf.records.settings import ModelSettings


def defaults(data: Dataset, request: Request, fixed_noise: bool = False) -> Request:
    """Return the default likelihood for the data, and the Adam settings for that likelihood."""
    name = request.get("likelihood") or "auto"
    if name == "auto" and ("noise_scale" in request or (fixed_noise and not data.is_image)):
        name = "gaussian"
    elif name == "auto":
        name = (
            "bernoulli" if data.is_image else "negative_binomial" if data.is_counts else "columns"
        )
    adam = Request(batch_size=128, learning_rate=2e-3) if learns_noise(name) else Request()
    return Request(likelihood=name) | adam


def learns_noise(likelihood: str) -> bool:
    """Return whether the likelihood of this name learns its noise."""
    return bool(likelihood in registry.LIKELIHOODS and registry.LIKELIHOODS[likelihood].schema)


def covariance_of(settings: ModelSettings) -> Covariance:
    """Return the covariance that the settings describe."""
    name = settings.covariance
    check_choice("covariance", name, registry.COVARIANCES)
    kind = registry.COVARIANCES[name]
    options: dict[str, Any] = {}
    if issubclass(kind, Triangular):
        options["triangle"] = settings.triangle
    if settings.rank is None:
        return kind(**options)
    if not issubclass(kind, Projected):
        raise ConfigError(f"`rank` is for `covariance=rp` or rp_diagonal, not {name}. Drop it.")
    return kind(settings.rank, **options)


def build(settings: ModelSettings, schema: Schema, seed: int) -> VAE:
    """Return the model that resolved settings describe, for data with this schema."""
    covariance, scale = covariance_of(settings), settings.noise_scale
    kind = VAE if covariance.has_prior else Autoencoder
    model = kind(
        schema.output_shape,
        settings.latent_dim,
        architecture=settings.architecture,
        hidden_units=settings.hidden_units,
        likelihood=Gaussian(scale) if scale else settings.likelihood,
        seed=seed,
        precision=settings.precision,
        preprocessing=schema,
        **{"covariance": covariance, "beta": settings.beta} if kind is VAE else {},  # type: ignore[arg-type]
    )
    model.adapt(schema)
    return model


def describe(model: VAE) -> Request:
    """Return a model's settings, with `auto` resolved, apart from its latent size."""
    covariance, likelihood = model.covariance, registry.name_of(model.likelihood)
    return Request(
        architecture=model.architecture,
        covariance=registry.name_of(covariance),
        likelihood=likelihood,
        beta=model.beta,
        hidden_units=model.hidden_units,
        rank=getattr(covariance, "rank", None),
        triangle=getattr(covariance, "form", None),
        noise_scale=model.likelihood.scale if likelihood == "gaussian" else None,
        precision=model.precision if model.precision == "mixed" else None,
    )
