"""Makes a model from its settings, and finds the settings of a model."""

from typing import Any

from fondue_tf.datasets import preprocessing
from fondue_tf.datasets.dataset import Part
from fondue_tf.datasets.preprocessing import Preprocessing
from fondue_tf.datasets.preprocessing.schema import Schema
from fondue_tf.errors import ConfigError, check_choice
from fondue_tf.models import registry
from fondue_tf.models.autoencoder import Autoencoder, PointMass
from fondue_tf.models.covariance import Covariance
from fondue_tf.models.likelihoods import Gaussian, Likelihood
from fondue_tf.models.projections import Projected
from fondue_tf.models.table_vae import TableVAE
from fondue_tf.models.triangles import Triangular
from fondue_tf.models.vae import VAE
from fondue_tf.records.request import Request
from fondue_tf.records.settings import ModelSettings

DETERMINISTIC = "none"  # the `covariance` setting that makes an `Autoencoder`


def likelihood_of(settings: ModelSettings, shape: registry.Shape) -> Likelihood:
    """Return the likelihood that the settings describe."""
    likelihood = registry.get_likelihood(settings.likelihood, shape)
    if settings.noise_scale is None:
        return likelihood
    if not isinstance(likelihood, Gaussian):
        raise ConfigError(
            "`noise_scale` is for the Gaussian likelihood. Add `likelihood=gaussian`, or drop it."
        )
    return Gaussian(settings.noise_scale)


def covariance_of(settings: ModelSettings) -> Covariance:
    """Return the covariance that the settings describe."""
    name = settings.covariance
    check_choice("covariance", name, (*registry.COVARIANCES, DETERMINISTIC))
    kind = registry.COVARIANCES.get(name, PointMass)
    options: dict[str, Any] = (
        {"triangle": settings.triangle} if issubclass(kind, Triangular) else {}
    )
    if settings.rank is None:
        return kind(**options)
    if not issubclass(kind, Projected):
        raise ConfigError(f"`rank` is for `covariance=rp` or rp_diagonal, not {name}. Drop it.")
    return kind(settings.rank, **options)


def learns_noise(settings: ModelSettings) -> bool:
    """Return whether the settings describe a `TableVAE`, and refuse what can't go with one."""
    if settings.likelihood not in registry.TABLE_LIKELIHOODS:
        return False
    for name, value, fits in (
        ("noise_scale", settings.noise_scale, settings.noise_scale is None),
        ("architecture", settings.architecture, settings.architecture in ("auto", "mlp")),
        ("covariance", settings.covariance, settings.covariance != DETERMINISTIC),
    ):
        if not fits:
            raise ConfigError(
                f"`{name}={value}` can't go with `likelihood={settings.likelihood}`. Drop one."
            )
    return True


def fit_preprocessing(settings: ModelSettings, part: Part) -> Preprocessing:
    """Fit the preprocessing that the settings' likelihood needs."""
    if learns_noise(settings):
        return registry.TABLE_LIKELIHOODS[settings.likelihood].schema.fit(part)
    return preprocessing.fit(part, likelihood_of(settings, part.data.input_shape).unit_interval)


def build(settings: ModelSettings, fitted: Preprocessing, seed: int) -> VAE:
    """Return the model that resolved settings describe, for data that is preprocessed so."""
    if isinstance(fitted, Schema):
        return TableVAE(
            fitted,
            settings.latent_dim,
            likelihood=settings.likelihood,
            covariance=covariance_of(settings),
            hidden_units=settings.hidden_units,
            beta=settings.beta,
            seed=seed,
        )
    model = build_for_shape(settings, fitted.output_shape, seed)
    model.adapt(fitted)
    return model


def build_for_shape(settings: ModelSettings, shape: registry.Shape, seed: int) -> VAE:
    """Return a model with a fixed likelihood, and no preprocessing."""
    covariance = covariance_of(settings)
    shared: dict[str, Any] = {
        "architecture": settings.architecture,
        "hidden_units": settings.hidden_units,
        "likelihood": likelihood_of(settings, shape),
        "seed": seed,
    }
    if isinstance(covariance, PointMass):
        return Autoencoder(shape, settings.latent_dim, **shared)
    return VAE(shape, settings.latent_dim, covariance=covariance, beta=settings.beta, **shared)


def describe(model: VAE) -> Request:
    """Return a model's settings, with `auto` resolved, apart from its latent size."""
    covariance, likelihood = model.covariance, model.likelihood
    return Request(
        architecture=model.architecture,
        covariance=DETERMINISTIC
        if isinstance(model, Autoencoder)
        else registry.name_of(covariance),
        likelihood=registry.name_of(likelihood),
        beta=model.beta,
        hidden_units=model.hidden_units,
        rank=covariance.rank if isinstance(covariance, Projected) else None,
        triangle=covariance.form if isinstance(covariance, Triangular) else None,
        noise_scale=likelihood.scale if isinstance(likelihood, Gaussian) else None,
    )


def signature(model: VAE) -> str | None:
    """Return text that is equal for models which differ only in the values of their variables.

    It is None for a model with a part of the user's own, which may hold anything.
    """
    settings = describe(model).to_dict()
    is_ours = type(model).__module__.startswith(f"{__package__}.")
    if not is_ours or any(str(value).startswith("custom") for value in settings.values()):
        return None
    constants = (
        model.seed if isinstance(model.covariance, Projected) else None,
        getattr(model.encoder, "background", None),
        model.likelihood_layer.constants,
    )
    variables = [(v.shape, v.trainable, v.regularizer, v.constraint) for v in model.variables]
    return repr((settings, model.datum_shape, constants, variables))
