"""The preprocessing of tables."""

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fondue_tf.datasets.blocks import blocks
from fondue_tf.datasets.dataset import Dataset, Part, check_datum_shape
from fondue_tf.datasets.loading import has_column_names, read
from fondue_tf.datasets.options import ReadOptions, TrainedOn
from fondue_tf.datasets.preprocessing.base import Preprocessing, check_varies
from fondue_tf.datasets.strings import category_key, normalize
from fondue_tf.errors import ConfigError, DataError, listing, warn

Levels = Sequence[Sequence[str]]


@dataclass(frozen=True)
class TableScaling(Preprocessing):
    """Spreads categories into columns of 0 and 1, fills gaps, then centres and scales.

    Attributes:
        centre: What is subtracted from each of the model's columns.
        spread: What each is then divided by.
        fill: The value of a gap in each: its mean.
        columns: The names of the table's own columns, or None for a bare array.
        levels: The categories of each of those, or nothing if there are none.
        id_column: The column that named the rows.
        na_values: What the user said marks a gap. It does so in new data too.
    """

    kind = "table"

    centre: tuple[float, ...]
    spread: tuple[float, ...]
    fill: tuple[float, ...]
    columns: tuple[str, ...] | None = None
    levels: tuple[tuple[str, ...], ...] = ()
    id_column: str | None = None
    na_values: tuple[str, ...] = ()

    @classmethod
    def fit(cls, part: Part, standardise: bool) -> "TableScaling":
        mean, deviation = column_moments(part)
        check_varies(bool(deviation.any()), part)
        levels = part.data.levels
        scaled = (deviation > 0) & standardise
        if levels:  # Scaled to unit variance, a rare category would become a far outlier.
            scaled &= np.repeat([not each for each in levels], _widths(levels))
        centre = mean if standardise else np.zeros_like(mean)
        vectors = (tuple(v.tolist()) for v in (centre, np.where(scaled, deviation, 1.0), mean))
        layout = part.data.columns, levels, part.data.id_column, part.data.na_values
        return cls(next(vectors), next(vectors), next(vectors), *layout)

    def load(self, source: Any, **options: Any) -> Dataset:
        if self.columns and has_column_names(source):
            if chosen := sorted({"columns", "exclude"} & set(options)):
                raise ConfigError(
                    f"The model finds its own columns by name, and ignores the rest. Leave out "
                    f"--{chosen[0]}."
                )
            options["trained"] = TrainedOn(self.columns, self.id_column)
        if self.na_values and not isinstance(source, Dataset):
            options.setdefault("na_values", self.na_values)
        data = read(source, ReadOptions(**options))
        if self.columns and data.columns:
            return self._aligned(data, self.columns, data.columns)
        if self.levels or data.categories:
            raise DataError(
                "Categories are matched by column name, which a bare array lacks. Give a DataFrame "
                "or a table file, both to train and to use the model."
            )
        check_datum_shape(data.inputs.shape[1:], self.output_shape)
        return data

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
        parts = zip(
            np.split(values, np.cumsum(_widths(self.levels))[:-1], 1), self.levels, strict=True
        )
        return np.stack([part.argmax(1) if levels else part[:, 0] for part, levels in parts], 1)

    def describe(self) -> str:
        untouched = set(self.centre) == {0} and set(self.spread) == {1}
        names = [
            repr(n) for n, levels in zip(self.columns or (), self.levels, strict=False) if levels
        ]
        encoded = f"; one-hot {listing(names)}" if names else ""
        return ("columns left as they are" if untouched else "columns standardised") + encoded

    @functools.cached_property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        return np.array(self.centre), np.array(self.spread), np.array(self.fill)

    def _aligned(self, data: Dataset, wanted: tuple[str, ...], found: tuple[str, ...]) -> Dataset:
        """The data with the training columns in their order, and their codes for categories."""
        if (found, data.levels) == (wanted, self.levels):
            return data
        places = {normalize(name, as_name=True): place for place, name in enumerate(found)}
        places |= {name: place for place, name in enumerate(found)}
        inputs, categories = np.empty((len(data), len(wanted))), {}
        for target, name in enumerate(wanted):
            place = places.get(name, places.get(normalize(name, as_name=True)))
            if place is None:
                raise DataError(f"{data.name} has no column {name!r}, which the model needs.")
            values, theirs = data.inputs[:, place], data.categories.get(found[place])
            if self.levels and self.levels[target]:
                categories[name] = self.levels[target]
                values = _recoded(name, values, theirs, self.levels[target])
            elif theirs:
                raise DataError(
                    f"Column {name!r} held numbers in training, and in {data.name} holds text such "
                    f"as {theirs[-1]!r}. Correct it, or if that marks a gap, add it to --na_values."
                )
            inputs[:, target] = values
        return dataclasses.replace(data, inputs=inputs, columns=wanted, categories=categories)


def _recoded(
    name: str, values: np.ndarray, theirs: Sequence[str] | None, ours: Sequence[str]
) -> np.ndarray:
    present = ~np.isnan(values)
    found, index = np.unique(values[present], return_inverse=True)
    # A column of 1, 2 and 3+ reads as numbers in a file that has no 3+.
    texts = [theirs[int(value)] if theirs else f"{value:g}" for value in found]
    codes = {category_key(level): code for code, level in enumerate(ours)}
    if unseen := [repr(text) for text in texts if category_key(text) not in codes]:
        warn(f"Column {name!r} has categories unseen in training, read as gaps: {listing(unseen)}.")
    recoded = values.copy()
    recoded[present] = np.array([codes.get(category_key(text), np.nan) for text in texts])[index]
    return recoded


def _widths(levels: Levels) -> list[int]:
    return [len(each) or 1 for each in levels]


def one_hot(batch: np.ndarray, levels: Levels) -> np.ndarray:
    """Rows with each category's code spread over a column for each level. Gaps stay NaN."""
    if not levels:
        return batch
    widths = _widths(levels)
    spread = np.repeat(batch, widths, axis=1)
    is_category = np.repeat([bool(each) for each in levels], widths)
    codes = np.concatenate([np.arange(width) for width in widths])
    return np.where(is_category & ~np.isnan(spread), spread == codes, spread)


def column_moments(part: Part) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of each model column, without gaps, at any offset or scale.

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
