"""Turns a model's rows back into a DataFrame with the user's own columns and types."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from fondue_tf.data.dataset import Dataset
from fondue_tf.data.privacy import LEAST_ROWS, RARE
from fondue_tf.preprocessing.column_schema import ColumnSchema


@dataclass(frozen=True)
class FrameTypes:
    """The columns and types of a DataFrame, which a `Dataset`'s codes and floats don't record.

    Attributes:
        places: For each of the frame's columns that is modelled, its place in a row. A column of
            vectors has several.
        examples: For a category or a scale in words, a cell of each level, by the number that
            stands for it. For any other modelled column, an empty Series of its dtype.
        constants: A cell of each column that was set aside as constant.
        order: The names of the modelled and the constant columns, in the frame's order.
        stand_ins: What fills the gaps of each column that isn't modelled.
    """

    places: dict[str, list[int]]
    examples: dict[str, pd.Series]
    constants: dict[str, pd.Series]
    order: list[str]
    stand_ins: dict[str, Any]

    @classmethod
    def of(cls, frame: pd.DataFrame, data: Dataset) -> Self:
        """Remember the types of the frame that `data` was read from, for a model."""
        assert data.table is not None
        places: dict[str, list[int]] = {}
        examples = {}
        for place, own in enumerate(data.table.spec.inputs):
            spec, column = data.table.spec[own], data.table.cells[own]
            name = column.vector or column.name
            places.setdefault(name, []).append(place)
            numbers = data.inputs[:, place] if spec.holds_words else np.empty(0)
            found, first = np.unique(numbers, return_index=True)
            is_known = found >= 0
            is_named = is_known.copy()
            if is_known.any():
                is_named[is_known] = np.array(spec.as_words(found[is_known])) != RARE
            kept = is_named if is_named.any() else is_known
            examples[name] = frame[name].iloc[first[kept]].set_axis(found[kept])
        others = {name: _stand_in(frame[name]) for name in frame if name not in places}
        constants = {
            name: frame[name].dropna().iloc[:1]
            for name in others
            if frame[name].count() >= LEAST_ROWS and frame[name].dropna().astype(str).nunique() == 1
        }
        order = [name for name in frame if name in places or name in constants]
        return cls(places, examples, constants, order, others)

    def frame(
        self, values: np.ndarray, schema: ColumnSchema, index: pd.Index | None
    ) -> pd.DataFrame:
        """Return rows of the model's columns as a DataFrame."""
        columns = {name: cell.repeat(len(values)).array for name, cell in self.constants.items()}
        for name, places in self.places.items():
            if schema.spec and schema.spec[schema.names[places[0]]].vector:
                columns[name] = list(values[:, places])
            else:
                own = schema.names[places[0]]
                columns[name] = _typed(values[:, places[0]], self.examples[name], schema, own)
        return pd.DataFrame(columns, index)[self.order]

    def fill(
        self, frame: pd.DataFrame, values: np.ndarray, is_gap: np.ndarray, schema: ColumnSchema
    ) -> pd.DataFrame:
        """Return a copy of a frame, with the cells that were gaps in the model's rows filled."""
        filled = frame.copy()
        known = self.frame(values, schema, frame.index).assign(**self.stand_ins)
        gaps: dict[str, Any] = {
            name: is_gap[:, places].any(axis=1) for name, places in self.places.items()
        }
        for name in frame:
            is_missing = gaps[name] if name in gaps else frame[name].isna().to_numpy()
            is_missing = is_missing & known[name].notna().to_numpy()
            if is_missing.any():
                filled[name] = _with_cells(frame[name], known[name], is_missing)
        return filled


def _typed(numbers: np.ndarray, examples: pd.Series, schema: ColumnSchema, name: str) -> Any:
    """Return a column's numbers as cells of the type of some `examples`."""
    is_gap = np.isnan(numbers)
    if is_gap.any():  # pandas chooses a type that can hold a gap.
        cells = pd.Series(_typed(numbers[~is_gap], examples, schema, name), np.flatnonzero(~is_gap))
        return cells.reindex(np.arange(len(numbers))).array
    if len(examples):
        nearest = np.abs(numbers[:, None] - examples.index.to_numpy()).argmin(axis=1)
        return examples.take(nearest).array
    if pd.api.types.is_float_dtype(examples):
        return pd.Series(numbers).astype(examples.dtype).array
    is_whole = pd.api.types.is_numeric_dtype(examples)
    if name in schema.modelled.names:
        numbers = schema.described[schema.modelled.names.index(name)].valid(numbers)
    elif is_whole:
        numbers = np.rint(numbers)
    # A column without a numeric dtype held text or a categorical, and is returned as floats.
    return pd.Series(numbers).astype(examples.dtype).array if is_whole else numbers


def _with_cells(cells: pd.Series, known: pd.Series, is_missing: np.ndarray) -> pd.Series:
    new = known[is_missing]
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.cat.add_categories(sorted(set(new) - set(cells.cat.categories)))
    elif is_missing.all():  # An empty column has no meaningful dtype to keep.
        return known
    elif isinstance(cells.dtype, pd.StringDtype) and not pd.api.types.is_string_dtype(new):
        cells = cells.astype(object)  # Its numbers were written as text, beside marks such as ?.
    filled = cells.copy()
    filled.iloc[np.flatnonzero(is_missing)] = new.to_numpy()
    return filled


def _stand_in(cells: pd.Series) -> Any:
    is_lists = cells.dtype == object and cells.map(pd.api.types.is_list_like).any()
    counts = pd.Series() if is_lists else cells.value_counts()
    if len(counts) and counts.iloc[0] >= LEAST_ROWS:
        return counts.index[0]
    return cells.median() if cells.dtype.kind in "mMiuf" else "missing_value"
