"""From a search's `model` argument to a function that makes each candidate."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from fondue_tf.datasets.dataset import check_datum_shape
from fondue_tf.errors import ConfigError
from fondue_tf.models import VAE, building
from fondue_tf.records import ModelConfig
from fondue_tf.records.settings import custom, given

ModelLike: TypeAlias = str | ModelConfig | Callable[[int], VAE]


def model_settings(model: ModelLike) -> dict[str, Any]:
    """The settings that a `model` argument gives."""
    if isinstance(model, str):
        return given(architecture=model)
    if isinstance(model, ModelConfig) and model.latent_dim is None:
        return model.given()
    if isinstance(model, VAE | ModelConfig) or not callable(model):
        raise ConfigError(
            "A search chooses the latent size, so model must be an architecture's name, a "
            "ModelConfig without latent_dim, or a function such as `lambda size: VAE(shape, "
            f"size)`; got {model!r}."
        )
    return {"model": custom(model)}


def config_at(settings: Mapping[str, Any], size: int) -> ModelConfig:
    """The model of one size that resolved settings describe."""
    values = {field.name: settings.get(field.name) for field in dataclasses.fields(ModelConfig)}
    # A rank that is a count can't exceed the size. A fraction is at most 1 already.
    rank = min(settings["rank"], size) if "rank" in settings else None
    return dataclasses.replace(ModelConfig(**values), latent_dim=size, rank=rank)


def model_maker(
    model: ModelLike, settings: Mapping[str, Any], shape: tuple[int, ...]
) -> Callable[[int, int], VAE]:
    """A function from a size and a seed to an untrained model."""
    if isinstance(model, str | ModelConfig):
        if "model" in settings:
            raise ConfigError("This run was made with a model function of your own. Pass it again.")
        return lambda size, seed: building.build(
            config_at(settings, size).given(), shape, size, seed
        )

    def make(size: int, seed: int) -> VAE:
        made = model(size)
        if not isinstance(made, VAE) or made.latent_dim != size:
            raise ConfigError(f"model({size}) must return a VAE of {size} latents; got {made!r}.")
        check_datum_shape(shape, made.datum_shape)
        return made

    return make


def check_searchable(model: VAE) -> None:
    """Refuse a covariance under which idle latents don't show."""
    covariance = model.covariance
    reason = covariance.why_not_searchable or (not covariance.is_bound and "it has no true KL")
    if reason:
        raise ConfigError(
            f"A search can't use the {building.describe(model)['covariance']} covariance: "
            f"{reason}. Search with diagonal, full or rp_diagonal, and train this one at that size."
        )
