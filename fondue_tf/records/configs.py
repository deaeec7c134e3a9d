"""The groups of settings as a caller gives them: a field that is left out is None."""

import dataclasses
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeVar

from fondue_tf.records.settings import EstimatorSettings, ModelSettings, TrainingSettings

T = TypeVar("T", bound=type)


def _optional(group: T) -> T:
    """Give every inherited field the default None, so that a preset or a folder can supply it."""
    for each in dataclasses.fields(group):
        setattr(group, each.name, dataclasses.field(default=None, metadata=each.metadata))
    group.__annotations__ = {each.name: each.type | None for each in dataclasses.fields(group)}  # type: ignore[operator]
    dataclasses.dataclass(frozen=True)(group)
    return group


@_optional
class TrainConfig(TrainingSettings):
    """How a model is trained, with Adam. What is left out comes from the preset or the defaults.

    Give at most one of `steps`, `epochs` and `max_steps`. With neither of the first two, training
    goes on for as long as it helps. `fondue train --help` describes each field.
    """

    if TYPE_CHECKING:

        def __init__(self, *values: Any, **fields: Any) -> None: ...


@_optional
class ModelConfig(ModelSettings):
    """A `VAE` to be made once the shape of the data is known. The fields are `VAE`'s arguments.

    `noise_scale` is the scale of a Gaussian likelihood, and `rank` is that of `rp` or
    `rp_diagonal`. The covariance `none` makes an `Autoencoder`.
    """

    if TYPE_CHECKING:

        def __init__(self, *values: Any, **fields: Any) -> None: ...


@_optional
class EstimatorConfig(EstimatorSettings):
    """An estimator by name, with changes to a preset's. The other fields are `MLE`'s arguments."""


def as_given(settings: TrainingSettings, left_out: Iterable[str] = ()) -> TrainConfig:
    """Return the config that asks `train` for these settings, apart from some."""
    return TrainConfig(**dataclasses.asdict(settings) | dict.fromkeys(left_out))
