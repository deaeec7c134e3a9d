"""The settings that a caller gives. A field left at None is filled in by `presets.resolve`."""

import functools
import numbers
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from fondue_tf.errors import ConfigError, check_integer, check_real
from fondue_tf.records.base import Record, jsonable
from fondue_tf.records.limits import MAX_LATENTS, MAX_POINTS, MAX_SEED

T = TypeVar("T")

CUSTOM = "custom:"


def _rank(name: str, value: Any) -> int | float:
    if isinstance(value, numbers.Integral):
        return check_integer(name, value, high=MAX_LATENTS)
    return check_real(f"{name}, unless it is a whole count, is a fraction and", value, high=1)


def _sizes(name: str, value: Any) -> list[int]:
    each = value if isinstance(value, Iterable) and not isinstance(value, str) else ()
    sizes = sorted({check_integer(f"Each of {name}", size, high=MAX_LATENTS) for size in each})
    if len(sizes) < 2:
        raise ConfigError(f"{name} must list two or more latent sizes, as in 2,4,8; got {value!r}.")
    return sizes


_RANGES: dict[str, Callable[[str, Any], Any]] = {
    "adam_epsilon": check_real,
    "anchor_fraction": functools.partial(check_real, high=1),
    "batch_size": check_integer,
    "beta": functools.partial(check_real, zero=True),
    "correction": functools.partial(check_integer, low=0),
    "epochs": check_integer,
    "hidden_units": check_integer,
    "k": functools.partial(check_integer, low=2),
    "latent_dim": functools.partial(check_integer, high=MAX_LATENTS),
    "learning_rate": check_real,
    "max_dim": functools.partial(check_integer, high=MAX_LATENTS),
    "max_samples": functools.partial(check_integer, low=3, high=MAX_POINTS),
    "max_steps": functools.partial(check_integer, low=2),
    "noise_scale": check_real,
    "rank": _rank,
    "repeats": check_integer,
    "seed": functools.partial(check_integer, low=0, high=MAX_SEED),
    "seeds": functools.partial(check_integer, high=1_000),
    "sizes": _sizes,
    "steps": check_integer,
    "threshold": check_real,
    "weight_decay": functools.partial(check_real, zero=True),
}


def checked(name: str, value: Any) -> Any:
    """A setting as a plain Python value, refused by name if it is out of its range."""
    return _RANGES[name](name, value) if name in _RANGES else value


class _LeftOut:
    """Marks a default in a signature."""


def default(value: T) -> T:
    """A default that equals `value`, but that `given` can tell from the same value passed in.

    A run folder supplies the settings that a call leaves out, and refuses those that it changes.
    """
    return type("Default", (type(value), _LeftOut), {})(value)


def given(**settings: Any) -> dict[str, Any]:
    """The settings that the caller really gave, checked."""
    return {
        name: jsonable(checked(name, value))
        for name, value in settings.items()
        if value is not None and not isinstance(value, _LeftOut)
    }


def custom(plug_in: Any) -> str:
    """How a run folder records a function or object of the user's, which it can't store."""
    if hasattr(plug_in, "get_params"):
        arguments = ", ".join(f"{key}={value!r}" for key, value in plug_in.get_params().items())
        return f"{CUSTOM}{type(plug_in).__name__}({arguments})"
    return CUSTOM + getattr(plug_in, "__qualname__", type(plug_in).__qualname__)


@dataclass(frozen=True)
class Settings(Record):
    """A group of settings, checked as it is made."""

    def __post_init__(self) -> None:
        self.given()

    def given(self) -> dict[str, Any]:
        """The fields that aren't None."""
        return given(**vars(self))


@dataclass(frozen=True)
class TrainConfig(Settings):
    """How a model is trained, with Adam. What is left out comes from the preset or the defaults.

    Attributes:
        steps: The number of batches. Give this or `epochs`.
        epochs: The number of passes over the training part.
        batch_size: Rows in a batch.
        learning_rate: Adam's step size.
        adam_epsilon: Adam's ε.
        weight_decay: This times each weight is added to its gradient, as in PyTorch's Adam.
    """

    steps: int | None = None
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    adam_epsilon: float | None = None
    weight_decay: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.steps is not None and self.epochs is not None:
            raise ConfigError(
                f"Both steps ({self.steps}) and epochs ({self.epochs}) were given. Give only one."
            )


def training_settings(training: TrainConfig | None) -> dict[str, Any]:
    """The settings that a `training` argument gives."""
    if training is not None and not isinstance(training, TrainConfig):
        raise ConfigError(f"training must be like TrainConfig(steps=1000); got {training!r}.")
    return training.given() if training else {}


@dataclass(frozen=True)
class ModelConfig(Settings):
    """A `VAE` to be made once the shape of the data is known. The fields are `VAE`'s arguments.

    Attributes:
        noise_scale: The `scale` of a Gaussian likelihood.
        covariance: A covariance's name, or `none` for an `Autoencoder`.
        rank: That of `rp` or `rp_diagonal`.
    """

    latent_dim: int | None = None
    architecture: str | None = None
    covariance: str | None = None
    likelihood: str | None = None
    noise_scale: float | None = None
    beta: float | None = None
    rank: int | float | None = None
    hidden_units: int | None = None


@dataclass(frozen=True)
class EstimatorConfig(Settings):
    """An estimator by name, with changes to a preset's. The rest are `MLE`'s arguments."""

    estimator: str | None = None
    k: int | None = None
    average: str | None = None
    correction: int | None = None
    anchor_fraction: float | None = None
    repeats: int | None = None
