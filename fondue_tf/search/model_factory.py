"""Makes the models of a search from its `model` argument."""

import contextlib
import dataclasses
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from fondue_tf.datasets import Dataset, preprocessing
from fondue_tf.datasets.dataset import Part, check_datum_shape
from fondue_tf.datasets.preprocessing import Preprocessing
from fondue_tf.errors import ConfigError
from fondue_tf.models import VAE, building
from fondue_tf.models.loading import load_model, load_weights
from fondue_tf.records import ModelConfig
from fondue_tf.records.request import Request
from fondue_tf.records.settings import Settings, custom

ModelLike: TypeAlias = str | ModelConfig | Callable[..., VAE]


def model_request(model: ModelLike | None) -> Request:
    """Return the settings that a `model` argument gives."""
    if model is None or isinstance(model, str):
        return Request(architecture=model)
    if isinstance(model, ModelConfig) and model.latent_dim is None:
        return Request(**model.given())
    if isinstance(model, VAE | ModelConfig) or not callable(model):
        raise ConfigError(
            "A search chooses the latent size, so model must be an architecture's name, a "
            "ModelConfig without latent_dim, or a function such as `lambda size: VAE(shape, "
            f"size)`; got {model!r}."
        )
    return Request(model=custom(model))


class ModelFactory:
    """Makes a model of any size, from the settings or by calling the user's function.

    Attributes:
        function: The user's function, or None.
        described: The settings of its models, with `auto` resolved.
        covariance: An example of their covariance.
    """

    def __init__(self, model: ModelLike | None, settings: Settings, data: Dataset) -> None:
        self.function = model if callable(model) else None
        if settings.general.model and not self.function:
            raise ConfigError("This run was made with a model function of your own. Pass it again.")
        self._settings, self.shape, self._unit_interval = settings.model, data.input_shape, False
        if building.learns_noise(settings.model) and not self.function:
            self.described, covariance = (
                Request(architecture="mlp"),
                building.covariance_of(settings.model),
            )
        else:  # A model of one latent shows a mistake at once, and what `auto` stands for.
            smallest = self.make(1, 0)
            self.described = building.describe(smallest) | Request(rank=settings.model.rank)
            covariance, self._unit_interval = smallest.covariance, smallest.likelihood.unit_interval
        self.covariance = covariance
        reason = covariance.why_not_searchable or (not covariance.is_bound and "it has no true KL")
        if reason:
            name = self.described.get("covariance") or settings.model.covariance
            raise ConfigError(
                f"A search can't use the {name} covariance: {reason}. Search with diagonal, full "
                "or rp_diagonal, and train this one at that size."
            )

    def fit_preprocessing(self, part: Part) -> Preprocessing:
        """Fit the preprocessing that the models need."""
        if self.function:
            return preprocessing.fit(part, self._unit_interval)
        return building.fit_preprocessing(self._settings, part)

    def config(self, size: int) -> ModelConfig:
        """Return the settings of the model of one size."""
        # A rank that is a count can't exceed the size. A fraction is at most 1 already.
        rank = self._settings.rank and min(self._settings.rank, size)
        return ModelConfig(
            **dataclasses.asdict(self._settings) | {"latent_dim": size, "rank": rank}
        )

    def make(self, size: int, seed: int, fitted: Preprocessing | None = None) -> VAE:
        """Return an untrained model, adapted to the preprocessing if that is given."""
        if self.function is None and fitted:
            return building.build(self.config(size), fitted, seed)
        if self.function is None:
            model = building.build_for_shape(self.config(size), self.shape, seed)
        else:
            model = self.function(size, **{"seed": seed} if _takes_seed(self.function) else {})
            if not isinstance(model, VAE) or model.latent_dim != size:
                raise ConfigError(
                    f"model({size}) must return a VAE of {size} latents; got {model!r}."
                )
            check_datum_shape(self.shape, model.datum_shape)
        if fitted:
            model.adapt(fitted)
        return model

    def load(self, file: Path, size: int, seed: int, fitted: Preprocessing) -> VAE:
        """Open a model that a search saved. Only the user's function knows the user's layers."""
        if self.function is None:
            return load_model(file)
        model = self.make(size, seed, fitted)
        load_weights(model, file)
        return model


def _takes_seed(function: Callable[..., VAE]) -> bool:
    with contextlib.suppress(ValueError):  # Some built-in callables have no signature.
        return "seed" in list(inspect.signature(function).parameters)[1:]
    return False
