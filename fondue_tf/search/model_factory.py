"""Makes the models of a search from its `model` argument."""

import contextlib
import dataclasses
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from fondue_tf import preprocessing
from fondue_tf.data.dataset import Part, check_datum_shape
from fondue_tf.errors import ConfigError
from fondue_tf.models import VAE, building, registry
from fondue_tf.records import ModelConfig
from fondue_tf.records.request import Request
from fondue_tf.records.results import HeldOutBy
from fondue_tf.records.settings import Settings, custom
from fondue_tf.runs.saved_models import load_model, load_weights
from fondue_tf.training.schemas import fit_schema

ModelLike: TypeAlias = str | ModelConfig | Callable[..., VAE]


def model_request(model: ModelLike | None) -> Request:
    """Return the settings that a `model` argument gives."""
    if model is None or isinstance(model, str):
        return Request(architecture=model)
    if isinstance(model, ModelConfig) and model.latent_dim is None:
        return Request(**model.given())
    if hasattr(model, "latent_dim") or not callable(model):
        raise ConfigError(
            "A search chooses the latent size, so model must be an architecture's name, a "
            "ModelConfig without latent_dim, or a function such as `lambda size: VAE(shape, "
            f"size)`; got {model!r}."
        )
    return Request(model=custom(model))


class ModelFactory:
    """Makes a model of any size for some training rows, from the settings or the user's function.

    Attributes:
        function: The user's function, or None.
        schema: The preprocessing schema that all the models share.
        example: A model of one latent. Building it reveals a mistake in the settings at once, and
            shows what each `auto` setting resolves to.
    """

    def __init__(
        self, model: ModelLike | None, settings: Settings, rows: Part, by: HeldOutBy
    ) -> None:
        self.function, self._settings = model if callable(model) else None, settings.model
        if settings.general.model and not self.function:
            raise ConfigError("This run was made with a model function of your own. Pass it again.")
        if self.function:
            self.example = _call(self.function, 1, 0)
            check_datum_shape(rows.data.input_shape, self.example.datum_shape)
            is_unit = self.example.likelihood.unit_interval
            self.schema = preprocessing.fit(rows, is_unit, settings.model.stretch)
        else:
            self.schema = fit_schema(settings.model, rows, by)
            self.example = self.make(1, 0)
        covariance = self.example.covariance
        reason = covariance.why_not_searchable or (not covariance.is_bound and "it has no true KL")
        if reason:
            raise ConfigError(
                f"A search can't use the {registry.name_of(covariance)} covariance: {reason}. "
                "Search with diagonal, full or rp_diagonal, and train this one at that size."
            )

    def make(self, size: int, seed: int, **changes: Any) -> VAE:
        """Return an untrained model. `changes` override the settings, but not a user's function."""
        if self.function:
            model = _call(self.function, size, seed)
            model.adapt(self.schema)
            return model
        # A rank that is a count can't exceed the size. A fraction is at most 1 already.
        rank = self._settings.rank and min(self._settings.rank, size)
        own: dict[str, Any] = {"latent_dim": size, "rank": rank}
        return building.build(
            dataclasses.replace(self._settings, **own | changes), self.schema, seed
        )

    def load(self, file: Path, size: int, seed: int) -> VAE:
        """Load a model that a search saved.

        A user's model may have custom layers, so their function rebuilds it and only its weights
        are loaded.
        """
        if self.function is None:
            return load_model(file)
        load_weights(model := self.make(size, seed), file)
        return model


def _call(function: Callable[..., VAE], size: int, seed: int) -> VAE:
    model = function(size, **{"seed": seed} if _takes_seed(function) else {})
    if not isinstance(model, VAE) or model.latent_dim != size:
        raise ConfigError(f"model({size}) must return a VAE of {size} latents; got {model!r}.")
    return model


def _takes_seed(function: Callable[..., VAE]) -> bool:
    with contextlib.suppress(ValueError):  # Some built-in callables have no signature.
        return "seed" in list(inspect.signature(function).parameters)[1:]
    return False
