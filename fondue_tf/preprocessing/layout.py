"""Reads new data into the columns and category codes of the table that a model was trained on."""

import dataclasses
from collections.abc import Sequence, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np

from fondue_tf.data.dataset import Dataset, check_datum_shape
from fondue_tf.data.options import ReadOptions, TrainedOn
from fondue_tf.data.privacy import RARE, named_levels
from fondue_tf.data.strings import match_levels, normalize
from fondue_tf.datasets.loading import has_column_names
from fondue_tf.errors import ConfigError, DataError, listing, warn
from fondue_tf.preprocessing.base import Schema

Levels = Sequence[Sequence[str]]


@dataclass(frozen=True, kw_only=True)
class TableLayout(Schema):
    """What every schema of a table remembers of how the table was read.

    Attributes:
        columns: The names of the table's columns, or None for a bare array.
        levels: The categories of each of those, or nothing if there are none. A rare one has
            its place, but not its name.
        id_column: The column that named the rows.
        na_values: What the user said marks a missing value. It does so in new data too.
        missing: `impute` if the user said so, which then holds for new data too.
        series: Whether each row was a window of times and sensors.
        layer: The layer of single-cell data that was read.
        constants: The name and value of each column that was set aside as constant.
    """

    kind = "layout"

    columns: tuple[str, ...] | None = None
    levels: tuple[tuple[str, ...], ...] = ()
    id_column: str | None = None
    na_values: tuple[str, ...] = ()
    missing: str | None = None
    series: bool = False
    layer: str | None = None
    constants: tuple[tuple[str, str], ...] = ()
    spellings: tuple[tuple[str, tuple[str, ...]], ...] = ()

    @property
    def categories(self) -> dict[str, tuple[str, ...]]:
        return {k: v for k, v in zip(self.columns or (), self.levels, strict=False) if v}

    @property
    def names(self) -> tuple[str, ...]:
        return self.columns or tuple(f"x{number}" for number in range(self.width))

    @property
    def width(self) -> int:
        """The number of a bare array's columns."""
        return self.output_shape[0]

    def table(self, values: np.ndarray, censored: np.ndarray | None = None) -> Dataset:
        """Return some rows that have this layout, as a dataset."""
        known = {"columns": self.columns, "categories": self.categories, "censored": censored}
        return Dataset(values, None, np.arange(len(values)), "The data", **known)  # type: ignore[arg-type]

    def read_options(self, source: Any, **options: Any) -> ReadOptions:
        if self.columns and has_column_names(source):
            if "columns" in options:
                raise ConfigError(
                    "The model finds its own columns by name, and ignores the rest. Leave out "
                    "--columns."
                )
            options["trained"] = self._trained_on()
        elif self.series and np.ndim(source) != 2 and not isinstance(source, Dataset):
            options.setdefault("series", True)
        if not isinstance(source, Dataset):
            more = ReadOptions(na_values=options.get("na_values")).na_values or ()
            options = {"missing": self.missing} | options
            options["na_values"] = tuple(dict.fromkeys([*self.na_values, *more])) or None
        return ReadOptions(**options)

    def load(self, source: Any, **options: Any) -> Dataset:
        data = super().load(source, **options)
        return dataclasses.replace(self.align(data), test=data.test and self.align(data.test))

    def align(self, data: Dataset) -> Dataset:
        """Return the data with the training columns in their order, and their category codes."""
        if self.columns and data.columns:
            return self._by_name(data, self.columns, data.columns)
        if data.categories:
            raise DataError(
                "Categories are matched by column name, which a bare array lacks. Give a DataFrame "
                "or a table file, both to train and to use the model."
            )
        shape = (len(self.levels),) if self.levels else (self.width,)
        check_datum_shape(data.inputs.shape[1:], shape)
        return self._with_codes(data) if self.levels else data

    def _trained_on(self) -> TrainedOn:
        return TrainedOn(
            self.columns or (),
            self.id_column,
            categories=self.categories,
            layer=self.layer,
            constants=dict(self.constants),
            optional=self.derived.optional if self.derived else (),
        )

    def _with_codes(self, data: Dataset) -> Dataset:
        """Accept an array that holds each category as its code, as `reconstruct` gives it."""
        for place, levels in enumerate(self.levels):
            codes = data.inputs[:][:, place] if levels else np.empty(0)
            if not np.isin(codes[~np.isnan(codes)], np.arange(len(levels))).all():
                raise DataError(
                    f"In an array, column {place} must hold the codes of {self.names[place]!r}, "
                    f"from 0 to {len(levels) - 1}. Or give a DataFrame with the categories' names."
                )
        return dataclasses.replace(data, columns=self.columns, categories=self.categories)

    def _by_name(self, data: Dataset, wanted: tuple[str, ...], found: tuple[str, ...]) -> Dataset:
        if (found, data.levels) == (wanted, self.levels):
            return data
        places = {normalize(name, as_name=True): place for place, name in enumerate(found)}
        places |= {name: place for place, name in enumerate(found)}
        order = [places.get(name, places.get(normalize(name, as_name=True), -1)) for name in wanted]
        optional = self._trained_on().optional
        if absent := [
            n for n, at in zip(wanted, order, strict=True) if at < 0 and n not in optional
        ]:
            raise DataError(f"{data.name} has no column {absent[0]!r}, which the model needs.")
        inputs, categories = data.inputs, self.categories
        if isinstance(inputs, np.ndarray):
            inputs = inputs[:, order].astype(float, copy=False)
        else:
            inputs = type(inputs)(inputs.matrix[:, order])
        for target, (name, place) in enumerate(zip(wanted, order, strict=True)):
            theirs = data.categories.get(found[place])
            if place < 0:
                inputs[:, target] = np.nan
            elif name in categories:
                inputs[:, target] = self._recoded(name, inputs[:, target], theirs)
            elif theirs:
                raise DataError(
                    f"Column {name!r} held numbers in training, and in {data.name} holds text such "
                    f"as {theirs[-1]!r}. Correct it, or if that marks a missing value, add it to "
                    "--na_values."
                )
        censored = (
            None if data.censored is None else data.censored[:, order] * (np.array(order) >= 0)
        )
        return dataclasses.replace(
            data, inputs=inputs, columns=wanted, categories=categories, censored=censored
        )

    def _recoded(self, name: str, values: np.ndarray, theirs: Sequence[str] | None) -> np.ndarray:
        present = ~np.isnan(values)
        found, index, rows = np.unique(values[present], return_inverse=True, return_counts=True)
        # A column of 1, 2 and 3+ reads as numbers in a file that has no 3+.
        texts = [theirs[int(value)] if theirs else f"{value:g}" for value in found]
        codes, other = match_levels(texts, self.categories[name]), self.unknown_code(name)
        if unknown := {repr(t): n for t, n, c in zip(texts, rows, codes, strict=True) if c is None}:
            self._report_unknown(name, unknown)
        recoded = values.copy()
        recoded[present] = np.array([other if code is None else code for code in codes])[index]
        return recoded

    def unknown_code(self, name: str) -> float:
        """Return what a column's category is read as, if the model doesn't know it by name."""
        return np.nan

    def _report_unknown(self, name: str, rows: dict[str, int]) -> None:
        were = "rare or unseen" if RARE in self.categories[name] else "unseen"
        fate = "one rare category" if self.unknown_code(name) >= 0 else "missing"
        warn(
            f"Column {name!r} has categories {were} in training, read as {fate}{{cells}}.",
            cells=f": {listing(list(rows))}",
        )


def layout_of(data: Dataset) -> dict[str, Any]:
    """Return the fields of a `TableLayout` for the data that it is fitted on."""
    return {
        "columns": data.columns,
        "levels": tuple(
            levels and named_levels(data.inputs[:, place], levels)
            for place, levels in enumerate(data.levels)
        ),
        "id_column": data.id_column,
        "na_values": data.na_values,
        "missing": "impute" if data.missing == "impute" else None,
        "series": data.series_shape is not None,
        "layer": data.layer,
        "constants": tuple(data.constants.items()),
        "spellings": tuple(data.spellings.items()),
    }


def widths(levels: Sequence[Sized]) -> list[int]:
    """Return how many of a model's inputs each column takes."""
    return [len(each) or 1 for each in levels]


def one_hot(batch: np.ndarray, levels: Levels) -> np.ndarray:
    """Spread each category's code over a column for each level. Missing values stay NaN."""
    if not levels:
        return batch
    spread = np.repeat(batch, widths(levels), axis=1)
    is_category = np.repeat([bool(each) for each in levels], widths(levels))
    codes = np.concatenate([np.arange(width) for width in widths(levels)])
    return np.where(is_category & ~np.isnan(spread), spread == codes, spread)
