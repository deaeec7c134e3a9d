"""Writes a table file again, with its missing cells filled and every other cell unchanged."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from fondue_tf.data.strings import as_cell
from fondue_tf.datasets import Dataset
from fondue_tf.datasets.tables.spelling import rounded, spell
from fondue_tf.errors import DataError
from fondue_tf.outputs.tables import Columns


def write_filled(
    cells: pd.DataFrame, data: Dataset, fillings: np.ndarray, last: Columns, suffix: str, path: Path
) -> None:
    """Write a source's own `cells` once for each filling, as CSV or Parquet."""
    header, separator = cells.attrs["header"], cells.attrs["separator"]
    if suffix == ".parquet" and not cells.attrs["has_types"]:  # Its numbers are only text so far.
        for place, name in enumerate(data.columns or ()):
            has_limits = data.censored is not None and data.censored[:, place].any()
            if name in cells and name not in data.categories and not has_limits:
                cells = cells.assign(**{name: data.inputs[:, place]})
    table = pd.concat([_fill(cells, data, values) for values in fillings])
    for name, values in last:
        header = header if any(header) else list(table)
        table[name + "_" * (name in table)], header = values, [*header, name]
    if suffix == ".parquet":
        table.attrs = {}
        table.to_parquet(path)
        return
    for name in table:
        if table[name].dtype.kind == "O":
            table[name] = [as_cell(c) if isinstance(c, str) else c for c in table[name]]
    separator = separator if separator and separator.strip(" ") else ","
    table.to_csv(path, sep=separator, header=any(header) and [*map(as_cell, header)], index=False)


def _fill(cells: pd.DataFrame, data: Dataset, values: np.ndarray) -> pd.DataFrame:
    filled = cells.copy()
    for place, name in enumerate(data.columns or ()):
        if name not in cells or not len(rows := np.flatnonzero(np.isnan(data.inputs[:, place]))):
            continue
        column, numbers = cells[name].copy(), values[rows, place]
        kind = pa.array(column, from_pandas=True).type
        kind = kind.value_type if pa.types.is_dictionary(kind) else kind
        if name in data.categories:
            new = pa.array(data.categories[name]).take(numbers.astype(int))
        elif pa.types.is_string(kind) or pa.types.is_large_string(kind):
            new = pa.array(spell(numbers, data.spellings[name]))
        else:
            new = pa.array(rounded(numbers, data.spellings[name]))
        try:
            typed = (new if pa.types.is_null(kind) else new.cast(kind)).to_pylist()
        except pa.ArrowInvalid as error:
            raise DataError(
                f"Column {name!r} has the type {kind}, which can't hold what the model would fill "
                f"in ({error}). Give it the type that it had in training."
            ) from error
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.cat.add_categories(sorted(set(typed) - set(column.cat.categories)))
        column.iloc[rows] = pd.array(typed, column.dtype)
        filled[name] = column
    return filled
