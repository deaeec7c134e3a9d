"""The columns and category codes of the table that a model was trained on."""

import dataclasses
from collections.abc import Sequence, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np

from fondue_tf.data.dataset import Dataset, check_datum_shape
from fondue_tf.data.options import ReadOptions
from fondue_tf.data.privacy import RARE, named_levels
from fondue_tf.data.table_spec import TableSpec
from fondue_tf.errors import DataError, listing, warn
from fondue_tf.preprocessing.base import Schema

Levels = Sequence[Sequence[str]]


@dataclass(frozen=True, kw_only=True)
class TableLayout(Schema):
    """What every schema of a table remembers of how the table was read.

    Attributes:
        columns: The names of the table's columns, or None for a bare array.
        levels: The categories of each of those, or nothing if there are none. A rare one has
            its place, but not its name.
    """

    kind = "layout"

    columns: tuple[str, ...] | None = None
    levels: tuple[tuple[str, ...], ...] = ()
    spec: TableSpec | None = None
    ranges: tuple[tuple[float, float] | None, ...] = ()

    @property
    def has_names(self) -> bool:
        return bool(self.columns)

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
        spec = self.spec or TableSpec()
        return ReadOptions(saved_layer=spec.layer or "X", **options)

    def align(self, data: Dataset) -> Dataset:
        if self.columns and data.columns:
            return self._with_known_levels(data)
        if data.categories:
            raise DataError(
                "Categories are matched by column name, which a bare array lacks. Give a DataFrame "
                "or a table file, both to train and to use the model."
            )
        shape = (len(self.levels),) if self.levels else (self.width,)
        check_datum_shape(data.inputs.shape[1:], shape)
        return self._with_codes(data) if self.levels else data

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

    def _with_known_levels(self, data: Dataset) -> Dataset:
        """Recode the levels that weren't in the training data as unknown, and report them."""
        inputs = data.inputs
        for name, known in self.categories.items():
            place = self.names.index(name)
            unseen = np.flatnonzero(data.inputs[:, place] >= len(known))
            if len(unseen):
                codes, rows = np.unique(inputs[unseen, place].astype(int), return_counts=True)
                levels = [repr(data.categories[name][code]) for code in codes]
                self._report_unknown(name, dict(zip(levels, rows.tolist(), strict=True)))
                inputs = inputs.copy() if inputs is data.inputs else inputs
                inputs[unseen, place] = self.unknown_code(name)
        return dataclasses.replace(data, inputs=inputs, categories=self.categories)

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
    named = _named_levels(data)
    spec = (data.spec or TableSpec()).with_inputs(data.source_names, named)
    if data.covariates:
        told = _named_levels(data.covariates).items()
        spec = spec.with_columns([spec[name].with_levels(levels) for name, levels in told])
    return {
        "columns": data.columns,
        "levels": tuple(named.get(name, ()) for name in data.columns or ()) if named else (),
        # Don't save --missing=drop: new data loses rows only if the user asks again.
        "spec": dataclasses.replace(spec, missing="impute" if spec.missing == "impute" else None),
        "ranges": data.ranges,
    }


def _named_levels(data: Dataset) -> dict[str, tuple[str, ...]]:
    """Return the levels of each category, without the names of the rare ones."""
    return {
        name: named_levels(data.inputs[:, place], data.categories[name])
        for place, name in enumerate(data.columns or ())
        if name in data.categories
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
