"""A source's own cells, row for row with the new data that was read from it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fondue_tf.data.dataset import Dataset
from fondue_tf.data.grid import GridColumn
from fondue_tf.data.table import Table
from fondue_tf.errors import DataError


def own_cells(data: Dataset, names: Sequence[str] | None = None) -> pd.DataFrame:
    """Return some columns of new data as its source has them, or all of them.

    A text file or workbook gives each cell as the text that was written. A DataFrame, a Parquet
    file or the `obs` of single-cell data keeps its types and its index. A labelled file gives the
    labels of its categories, and the codes of its scales.
    """
    if data.table is None:
        raise DataError("The data has no named columns. Give a table file or a DataFrame.")
    table, grid = data.table, data.table.grid
    chosen = grid.columns if names is None else [grid.find(name, "--keep names") for name in names]
    if grid.frame is None:
        marks = {table.cells[name].name: mark.decimal for name, mark in table.marks.items()}
        frame = pd.DataFrame({c.name: _as_text(c, marks.get(c.name, ".")) for c in chosen})
    else:
        places = {column.name: place for place, column in enumerate(grid.columns)}
        frame = grid.frame.iloc[:, [places[column.name] for column in chosen]]
        frame = frame.set_axis([column.name for column in chosen], axis=1).copy()
        for column in filter(lambda each: _shows_labels(each, table), chosen):
            labels = column.with_labels().cells.to_numpy()
            frame[column.name] = pd.Categorical(np.where(labels == "", None, labels))
    frame.attrs = {}
    return frame if data.positions is None else frame.iloc[data.positions]


def _as_text(column: GridColumn, decimal: str) -> pd.Series:
    """Return a column's text. A sheet's typed numbers get the decimal mark of its other cells."""
    cells = column.cells.to_pandas()
    if column.numbers is None or decimal == ".":
        return cells
    return cells.where(np.isnan(column.numbers), cells.str.replace(".", decimal))


def _shows_labels(column: GridColumn, table: Table) -> bool:
    if not column.labels or column.numbers is None:
        return False
    for spec in table.spec.used:
        if table.cells.get(spec.name) is column:
            return spec.holds_words
    return all(column.labels.get(code) for code in np.unique(column.numbers) if code == code)
