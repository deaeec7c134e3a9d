"""Writes a table file again, with its missing cells filled and every other cell unchanged."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from fondue_tf.datasets import Dataset
from fondue_tf.datasets.strings import as_cell
from fondue_tf.outputs.tables import Columns


def write_filled(
    cells: pd.DataFrame, data: Dataset, fillings: np.ndarray, last: Columns, suffix: str, path: Path
) -> None:
    """Write a source's own `cells` once for each filling, as CSV or Parquet."""
    header, separator = cells.attrs["header"], cells.attrs["separator"]
    if suffix == ".parquet":  # It has types, so numbers that were text are written as numbers.
        for place, name in enumerate(data.columns or ()):
            if name not in data.categories and _holds_text(cells[name]):
                cells = cells.assign(**{name: data.inputs[:, place]})
    table = pd.concat([_fill(cells, data, values) for values in fillings])
    for name, values in last:
        table[name + "_" * (name in table)], header = values, [*header, name]
    if suffix == ".parquet":
        table.attrs = {}
        table.to_parquet(path)
        return
    table = table.apply(lambda x: x.map(_guarded) if _holds_text(x) else x)
    separator = separator if separator and separator.strip(" ") else ","
    table.to_csv(path, sep=separator, header=[*map(as_cell, header)], index=False)


def _fill(cells: pd.DataFrame, data: Dataset, values: np.ndarray) -> pd.DataFrame:
    filled = cells.copy()
    for place, name in enumerate(data.columns or ()):
        if not len(rows := np.flatnonzero(np.isnan(data.inputs[:, place]))):
            continue
        column, new = cells[name].copy(), values[rows, place]
        if name in data.categories:
            new = np.array(data.categories[name], object)[new.astype(int)]
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.astype(object)
        if _holds_text(column):
            column = column.astype(object)
            new = new if name in data.categories else _spelled(new, column)
        elif pd.api.types.is_numeric_dtype(column):
            new = pd.Series(new).astype(float).astype(column.dtype).to_numpy()
        column.iloc[rows] = new
        filled[name] = column
    return filled


def _holds_text(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) in ("string", "categorical", "empty")


def _guarded(cell: object) -> object:
    """Guard text that a spreadsheet would run. A number with a decimal comma is no such text."""
    is_text = isinstance(cell, str) and not re.fullmatch(r"\s*[+-]?[\d.,]+\s*", cell)
    return as_cell(cell) if is_text else cell  # type: ignore[arg-type]


def _spelled(numbers: np.ndarray, column: pd.Series) -> list[str]:
    """Write numbers with the decimal mark that the column has."""
    has_commas = column.str.contains(r",(?:\d{1,2}|\d{4,})\s*$", na=False).any()
    texts = (f"{number:.0f}" if number % 1 == 0 else f"{number:.7g}" for number in numbers)
    return [text.replace(".", ",") if has_commas else text for text in texts]
