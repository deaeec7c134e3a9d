"""Standardises a table, for a fixed likelihood, a dimension estimate or a model's covariates."""

import functools
from dataclasses import dataclass
from typing import Self

import numpy as np

from fondue_tf.data.blocks import blocks
from fondue_tf.data.dataset import Part
from fondue_tf.data.privacy import LEAST_ROWS, RARE
from fondue_tf.errors import DataError, listing
from fondue_tf.preprocessing.base import check_varies
from fondue_tf.preprocessing.layout import TableLayout, layout_of, one_hot, widths


@dataclass(frozen=True)
class TableScaling(TableLayout):
    """Spreads categories into columns of 0 and 1, fills missing values, then centres and scales.

    Attributes:
        centre: What is subtracted from each of the model's columns.
        spread: What each is then divided by.
        fill: What a missing value becomes in each: its mean.
    """

    kind = "table"

    centre: tuple[float, ...]
    spread: tuple[float, ...]
    fill: tuple[float, ...]

    @classmethod
    def fit(cls, part: Part, standardise: bool) -> Self:
        mean, deviation = column_moments(part)
        check_varies(bool(deviation.any()), part)
        levels = part.data.levels
        scaled = (deviation > 0) & standardise
        if levels:  # Scaled to unit variance, a rare category would become a far outlier.
            scaled &= np.repeat([not each for each in levels], widths(levels))
        centre = mean if standardise else np.zeros_like(mean)
        vectors = (tuple(v.tolist()) for v in (centre, np.where(scaled, deviation, 1.0), mean))
        return cls(next(vectors), next(vectors), next(vectors), **layout_of(part.data))

    @property
    def output_shape(self) -> tuple[int, ...]:
        return (len(self.centre),)

    def transform(self, batch: np.ndarray) -> np.ndarray:
        """`apply`, in float64."""
        centre, spread, fill = self._arrays
        values = one_hot(batch, self.levels)
        return (np.where(np.isnan(values), fill, values) - centre) / spread

    def apply(self, batch: np.ndarray) -> np.ndarray:
        return self.transform(batch).astype(np.float32)

    def undo(self, batch: np.ndarray) -> np.ndarray:
        centre, spread, _ = self._arrays
        values = batch * spread + centre
        if not self.levels:
            return values
        is_rare = [level == RARE for levels in self.levels for level in levels or ("",)]
        values = np.where(is_rare, -np.inf, values)
        parts = zip(
            np.split(values, np.cumsum(widths(self.levels))[:-1], 1), self.levels, strict=True
        )
        return np.stack([part.argmax(1) if levels else part[:, 0] for part, levels in parts], 1)

    def describe(self) -> str:
        untouched = set(self.centre) == {0} and set(self.spread) == {1}
        names = list(map(repr, self.categories))
        encoded = f"; one-hot {listing(names)}" if names else ""
        return ("columns left as they are" if untouched else "columns standardised") + encoded

    @functools.cached_property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        return np.array(self.centre), np.array(self.spread), np.array(self.fill)


@dataclass(frozen=True)
class Covariates(TableScaling):
    """The columns that a model is conditioned on. A batch that it never saw is refused."""

    def options(self, place: int) -> np.ndarray:
        """Return the values to try for a missing covariate: each level, or a range of numbers."""
        if self.levels and self.levels[place]:
            return np.arange(len(self.levels[place]), dtype=float)
        start = sum(widths(self.levels)[:place]) if self.levels else place
        return self.centre[start] + self.spread[start] * np.linspace(-2.5, 2.5, 21)

    def _report_unknown(self, name: str, rows: dict[str, int]) -> None:
        known = self.categories[name]
        if RARE not in known or max(rows.values()) >= LEAST_ROWS:
            raise DataError(
                f"The covariate {name!r} has values unseen in training: {listing(list(rows))}. The "
                f"model knows {listing([repr(each) for each in known if each != RARE])}. Train on "
                "data that has them all."
            )
        super()._report_unknown(name, rows)


def column_moments(part: Part) -> tuple[np.ndarray, np.ndarray]:
    """Return each model column's mean and standard deviation, ignoring missing values.

    Values are rescaled first, so that a huge offset or scale loses no precision.

    A constant column has a deviation of exactly 0, and an empty one a mean of 0 too.
    """
    levels = part.data.levels
    low = high = np.full(part.data.input_shape, np.nan)
    for block in blocks(part.data.inputs, part.rows):
        values = one_hot(block, levels)
        low, high = np.fmin(low, np.fmin.reduce(values)), np.fmax(high, np.fmax.reduce(values))
    origin = np.nan_to_num(np.where(high > low, low / 2 + high / 2, low))
    unit = np.where(high > low, high / 2 - low / 2, 1)
    count, total, squares = np.zeros((3, len(origin)))
    for block in blocks(part.data.inputs, part.rows):
        scaled = (one_hot(block, levels) - origin) / unit
        gaps = np.isnan(scaled)
        scaled[gaps] = 0
        count += len(scaled) - gaps.sum(axis=0)
        total += scaled.sum(axis=0)
        squares += np.einsum("ij,ij->j", scaled, scaled)
    mean, count = total / np.maximum(count, 1), np.maximum(count, 1)
    return origin + unit * mean, unit * np.sqrt(np.maximum(squares / count - mean**2, 0))
