"""Turns a model's rows back into a DataFrame with the user's own columns and types."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from fondue_tf.data.privacy import LEAST_ROWS, RARE
from fondue_tf.datasets import Dataset
from fondue_tf.preprocessing.column_schema import ColumnSchema


@dataclass(frozen=True)
class FrameTypes:
    """What a DataFrame held, that the codes and floats of a `Dataset` don't say.

    Attributes:
        examples: For each category, a cell of each level that has a name, by its code. For other
            columns, no cell.
        constants: A cell of each column that was set aside as constant.
        order: The names of both, in the frame's order.
        stand_ins: What fills the gaps of each column that isn't modelled.
    """

    examples: dict[str, pd.Series]
    constants: dict[str, pd.Series]
    order: list[str]
    stand_ins: dict[str, Any]

    @classmethod
    def of(cls, frame: pd.DataFrame, data: Dataset) -> Self:
        """Remember the types of the frame that `data` was read from."""
        names, examples = {name.strip(): name for name in frame}, {}
        for place, name in enumerate(data.columns or ()):
            codes = data.inputs[:, place] if name in data.categories else np.empty(0)
            found, first = np.unique(codes, return_index=True)
            is_known = found >= 0
            is_named = [code >= 0 and data.categories[name][int(code)] != RARE for code in found]
            kept = np.array(is_named) if any(is_named) else is_known
            cells = frame[names[name.strip()]].iloc[first[kept]]
            examples[names[name.strip()]] = cells.set_axis(found[kept].astype(int))
        others = {name: _stand_in(frame[name]) for name in frame if name not in examples}
        constants = {n: frame[n].dropna().iloc[:1] for n in others if frame[n].nunique() == 1}
        constants = {n: c for n, c in constants.items() if frame[n].count() >= LEAST_ROWS}
        order = [name for name in frame if name in examples | constants]
        return cls(examples, constants, order, others)

    def frame(
        self, values: np.ndarray, schema: ColumnSchema, index: pd.Index | None
    ) -> pd.DataFrame:
        """Return rows of the model's columns as a DataFrame."""
        columns = {name: cell.repeat(len(values)).array for name, cell in self.constants.items()}
        described = dict(zip(schema.modelled.names, schema.described, strict=True))
        for (name, cells), own, each in zip(
            self.examples.items(), schema.names, values.T, strict=True
        ):
            is_whole = pd.api.types.is_numeric_dtype(cells)  # if it isn't of floats
            valid = (
                described[own].valid if own in described else np.rint if is_whole else np.asarray
            )
            if own in schema.categories:
                columns[name] = cells.take(cells.index.get_indexer(each.astype(int))).array
            elif pd.api.types.is_float_dtype(cells):
                columns[name] = pd.Series(each).astype(cells.dtype).array
            elif pd.api.types.is_numeric_dtype(cells):
                columns[name] = pd.Series(valid(each)).astype(cells.dtype).array
            else:  # These numbers were written as text, or as the levels of a categorical.
                columns[name] = valid(each)
        return pd.DataFrame(columns, index)[self.order]

    def fill(
        self, frame: pd.DataFrame, values: np.ndarray, is_gap: np.ndarray, schema: ColumnSchema
    ) -> pd.DataFrame:
        """Return a copy of a frame, with the cells that were gaps in the model's rows filled."""
        filled, known = (
            frame.copy(),
            self.frame(values, schema, frame.index).assign(**self.stand_ins),
        )
        gaps = frame.isna().assign(**dict(zip(self.examples, is_gap.T, strict=True)))
        for name in frame:
            if (is_missing := gaps[name].to_numpy()).any():
                cells, new = frame[name].copy(), known[name][is_missing]
                if isinstance(cells.dtype, pd.CategoricalDtype):
                    cells = cells.cat.add_categories(sorted(set(new) - set(cells.cat.categories)))
                elif is_missing.all():  # A column of nothing has no type of its own.
                    cells = known[name].copy()
                cells.iloc[np.flatnonzero(is_missing)] = new.to_numpy()
                filled[name] = cells
        return filled


def _stand_in(cells: pd.Series) -> Any:
    counts = cells.value_counts()
    if len(counts) and counts.iloc[0] >= LEAST_ROWS:
        return counts.index[0]
    return cells.median() if cells.dtype.kind in "mMiuf" else "missing_value"
