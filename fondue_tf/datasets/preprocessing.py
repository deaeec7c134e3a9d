"""From data in its own units to what a model sees, and back. It is saved inside the model."""

import abc
import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fondue_tf.datasets.blocks import blocks
from fondue_tf.datasets.dataset import Part
from fondue_tf.errors import DataError
from fondue_tf.records.base import Record


class Preprocessing(Record, abc.ABC):
    """A transformation fitted on the training part."""

    @property
    @abc.abstractmethod
    def output_shape(self) -> tuple[int, ...]:
        """The shape of one datum as the model sees it."""

    @abc.abstractmethod
    def apply(self, batch: np.ndarray) -> np.ndarray:
        """The model's input: float32, or for images uint8 in which 255 stands for 1."""

    @abc.abstractmethod
    def undo(self, batch: np.ndarray) -> np.ndarray:
        """The model's output, in the data's own units."""

    @abc.abstractmethod
    def describe(self) -> str:
        """What it does, in a few words."""

    def to_config(self) -> dict[str, Any]:
        """The JSON form that `restore` reads."""
        kind = next(name for name, kind in _KINDS.items() if isinstance(self, kind))
        return {"kind": kind, **self.to_dict()}


@dataclass(frozen=True)
class ImageScaling(Preprocessing):
    """Maps intensities from [low, high] to [0, 1], clipping any beyond."""

    shape: tuple[int, ...]
    low: float
    high: float

    @classmethod
    def fit(cls, part: Part) -> "ImageScaling":
        ranges = np.array([(b.min(), b.max()) for b in blocks(part.data.inputs, part.rows)], float)
        least, most = ranges.min(), ranges.max()
        _check_varies(least < most, part)
        # Keep the customary ranges, so that new images a little brighter are not clipped.
        customary = [top for top in (1, 255, 65535) if least >= 0 and top / 2 <= most <= top]
        high = customary[0] if customary else most
        return cls(part.data.inputs.shape[1:], float(min(least, 0)), float(high))

    @property
    def output_shape(self) -> tuple[int, ...]:
        return self.shape

    def apply(self, batch: np.ndarray) -> np.ndarray:
        if batch.dtype == np.uint8 and self.low == 0 and self.high == 255:
            return batch
        if batch.dtype == np.uint8 and self.low == 0 and self.high == 1:
            return np.minimum(batch, 1) * np.uint8(255)
        scaled = (batch.astype(np.result_type(batch, np.float32)) - self.low) / self._span
        return np.clip(scaled, 0, 1, out=scaled).astype(np.float32, copy=False)

    def undo(self, batch: np.ndarray) -> np.ndarray:
        return batch * self._span + self.low

    def describe(self) -> str:
        return f"intensities from {self.low:g} to {self.high:g} mapped to [0, 1]"

    @property
    def _span(self) -> float:
        return self.high - self.low


@dataclass(frozen=True)
class TableScaling(Preprocessing):
    """Subtracts each column's `centre` and divides by its `spread`."""

    centre: tuple[float, ...]
    spread: tuple[float, ...]

    @classmethod
    def fit(cls, part: Part, standardise: bool) -> "TableScaling":
        mean, deviation = column_moments(part)
        _check_varies(bool(deviation.any()), part)
        if not standardise:
            return cls((0.0,) * len(mean), (1.0,) * len(mean))
        return cls(tuple(mean.tolist()), tuple(np.where(deviation > 0, deviation, 1).tolist()))

    @property
    def output_shape(self) -> tuple[int, ...]:
        return (len(self.centre),)

    def apply(self, batch: np.ndarray) -> np.ndarray:
        centre, spread = self._arrays
        return ((batch - centre) / spread).astype(np.float32)

    def undo(self, batch: np.ndarray) -> np.ndarray:
        centre, spread = self._arrays
        return batch * spread + centre

    def describe(self) -> str:
        untouched = set(self.centre) == {0} and set(self.spread) == {1}
        return "columns left as they are" if untouched else "columns standardised"

    @functools.cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array(self.centre), np.array(self.spread)


_KINDS: dict[str, type[Preprocessing]] = {"image": ImageScaling, "table": TableScaling}


def restore(config: Mapping[str, Any]) -> Preprocessing:
    """The inverse of `Preprocessing.to_config`."""
    return _KINDS[config["kind"]].from_dict(config)


def fit(part: Part, unit_interval: bool = False) -> Preprocessing:
    """Fit the preprocessing that suits the data.

    Args:
        part: The training rows.
        unit_interval: Whether the model needs values in [0, 1], as a Bernoulli likelihood does.
    """
    data = part.data
    if data.is_image:
        return ImageScaling.fit(part)
    if not unit_interval:
        return TableScaling.fit(part, standardise=data.scale != "none")
    tables = [data.inputs, *([data.test.inputs] if data.test else [])]
    if data.scale == "standard" or any(table.min() < 0 or table.max() > 1 for table in tables):
        raise DataError(
            f"A Bernoulli likelihood needs values in [0, 1], and the columns of {data.name} "
            "go beyond. Use --likelihood=gaussian, or bring them into [0, 1] and leave out --scale."
        )
    return TableScaling.fit(part, standardise=False)


def column_moments(part: Part) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, at any offset or scale. A constant one has 0."""
    inputs, count = part.data.inputs, len(part.rows)
    first = inputs[part.rows[0]].astype(np.float64)
    reach = functools.reduce(
        np.maximum, (np.abs(block - first).max(axis=0) for block in blocks(inputs, part.rows))
    )
    unit = np.where(reach > 0, reach, 1)
    total, squares = np.zeros_like(first), np.zeros_like(first)
    for block in blocks(inputs, part.rows):
        scaled = (block - first) / unit
        total += scaled.sum(axis=0)
        squares += np.einsum("ij,ij->j", scaled, scaled)
    variance = np.maximum(squares / count - (total / count) ** 2, 0)
    return first + unit * (total / count), unit * np.sqrt(variance)


def _check_varies(varies: bool, part: Part) -> None:
    if not varies:
        raise DataError(
            f"{part.data.name} is constant, so there is nothing to learn or measure. Check that "
            "the right array or columns were given."
        )
