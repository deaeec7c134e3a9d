"""Writes a table again, with its missing cells filled and every other cell unchanged."""

import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from fondue_tf.data.column_spec import ColumnSpec
from fondue_tf.data.dataset import Dataset
from fondue_tf.data.grid import GridColumn, as_list
from fondue_tf.data.number_format import NumberFormat
from fondue_tf.data.spelling import spelled_like
from fondue_tf.data.strings import as_cell
from fondue_tf.data.table import Table
from fondue_tf.errors import DataError
from fondue_tf.outputs.own_cells import own_cells
from fondue_tf.outputs.tables import Columns

# A column with fewer values than this doesn't show its precision, so the training data's is used if
# that is higher.
_ENOUGH_CELLS = 10


def count_gaps(data: Dataset) -> int:
    """Return how many cells of new data `write_filled` may fill."""
    table = _table_of(data)
    return sum(int(_gaps(data, name).sum()) for name in table.spec.inputs if name in table.cells)


def count_left(data: Dataset, filling: np.ndarray) -> int:
    """Return how many of the missing cells a filling leaves empty."""
    table = _table_of(data)
    own = zip(table.spec.inputs, np.isnan(filling).T, strict=True)
    return sum(int((_gaps(data, name) & left).sum()) for name, left in own if name in table.cells)


def write_filled(
    data: Dataset, fillings: np.ndarray, last: Columns, suffix: str, path: Path
) -> None:
    """Write new data's own cells once for each filling, as CSV or Parquet."""
    grid = _table_of(data).grid
    cells = own_cells(data)
    if suffix == ".parquet" and grid.frame is None:
        cells = _with_types(cells, data)
    filled = pd.concat([_fill(cells, data, values) for values in fillings])
    header = [column.header or "" for column in grid.columns]
    for name, values in last:
        header = [*(header if any(header) else filled), name]
        filled[name + "_" * (name in filled)] = values
    if suffix == ".parquet":
        filled.to_parquet(path)
        return
    if grid.index:
        filled = filled.reset_index(allow_duplicates=True)
        header = [*grid.index, *header]
    for place, dtype in enumerate(filled.dtypes):
        if dtype.kind == "O":
            filled.isetitem(place, [_as_text(cell) for cell in filled.iloc[:, place]])
    separator = grid.separator if grid.separator and grid.separator != " " else ","
    names = [*map(as_cell, header)] if any(header) else False
    filled.to_csv(path, sep=separator, header=names, index=False)


def _table_of(data: Dataset) -> Table:
    assert data.table is not None
    return data.table


def _gaps(data: Dataset, name: str) -> np.ndarray:
    """Mark the rows in which an input is missing. An unseen category doesn't count as missing."""
    table = _table_of(data)
    is_gap = np.isnan(table.columns[name].numbers) & ~table.is_other
    return is_gap if data.positions is None else is_gap[data.positions]


def _as_text(cell: object) -> object:
    if isinstance(cell, list | np.ndarray):
        return str(np.asarray(cell).tolist())
    return as_cell(cell) if isinstance(cell, str) else cell


def _with_types(cells: pd.DataFrame, data: Dataset) -> pd.DataFrame:
    """Convert a text file's numeric columns to numbers, unless a limit or note would be lost."""
    table = _table_of(data)
    if table.is_other.any():
        return cells
    numbers = {}
    for place, name in enumerate(table.spec.inputs):
        column = table.cells.get(name)
        is_plain = not table.spec[name].holds_words and table.columns[name].censored is None
        if column is not None and is_plain and not column.vector:
            numbers[column.name] = data.inputs[:, place]
    return cells.assign(**numbers)


def _fill(cells: pd.DataFrame, data: Dataset, values: np.ndarray) -> pd.DataFrame:
    table = _table_of(data)
    filled = cells.copy()
    vectors: dict[str, list[int]] = {}
    for place, name in enumerate(table.spec.inputs):
        if name not in table.cells:
            continue
        column = table.cells[name]
        if column.vector:
            vectors.setdefault(column.vector, []).append(place)
        elif len(rows := np.flatnonzero(_gaps(data, name) & ~np.isnan(values[:, place]))):
            spec = _as_written(table, name)
            filled[column.name] = _filled_column(
                cells[column.name], rows, values[rows, place], spec
            )
    for name, places in vectors.items():
        filled[name] = _filled_vectors(cells[name], data, places, values[:, places])
    return filled


def _as_written(table: Table, name: str) -> ColumnSpec:
    """Return a column's spec with the number format of the new data, in place of the saved one."""
    spec = table.spec[name]
    if spec.holds_words:
        return spec
    saved, column = spec.format, table.cells[name]
    values = table.columns[name].numbers
    decimal = table.marks[name].decimal if name in table.marks else "."
    if np.isnan(values).all():
        thousands = saved.thousands if decimal == (saved.decimal or ".") else ""
        own = dataclasses.replace(saved, decimal=decimal, thousands=thousands)
    else:
        own = spelled_like(NumberFormat(decimal, unit=saved.unit), column, values)
    if np.count_nonzero(~np.isnan(values)) < _ENOUGH_CELLS and _has_more_digits(saved, own, column):
        own = dataclasses.replace(own, digits=saved.digits, is_trimmed=saved.is_trimmed)
    return dataclasses.replace(spec, format=own)


def _has_more_digits(saved: NumberFormat, own: NumberFormat, column: GridColumn) -> bool:
    if column.type in ("i", "u", "b") or own.digits is None or saved.exponent != own.exponent:
        return False
    return saved.digits is None or saved.digits > own.digits


def _filled_column(
    cells: pd.Series, rows: np.ndarray, numbers: np.ndarray, spec: ColumnSpec
) -> pd.Series:
    """Return a copy of a column with some numbers written into it, in its own type."""
    kind = pa.array(cells, from_pandas=True).type
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    is_text = pa.types.is_string(kind) or pa.types.is_large_string(kind)
    if spec.holds_words and spec.codes and not is_text and cells.dtype.kind in "iuf":
        # The file has the codes, and not their labels.
        new = pa.array([spec.codes[place] for place in spec.places_of(numbers)])
    elif spec.holds_words or is_text:
        new = pa.array(spec.write(numbers), mask=np.isnan(numbers))
    else:
        new = pa.array(spec.format.rounded(numbers), mask=np.isnan(numbers))
    try:
        typed = (new if pa.types.is_null(kind) else new.cast(kind)).to_pylist()
    except pa.ArrowInvalid as error:
        raise DataError(
            f"Column {cells.name!r} has the type {kind}, which can't hold what the model would "
            f"fill in ({error}). Give it the type that it had in training."
        ) from error
    filled = cells.copy()
    if isinstance(filled.dtype, pd.CategoricalDtype):
        filled = filled.cat.add_categories(sorted(set(typed) - {None, *filled.cat.categories}))
    filled.iloc[rows] = pd.array(typed, filled.dtype)
    return filled


def _filled_vectors(
    cells: pd.Series, data: Dataset, places: list[int], values: np.ndarray
) -> pd.Series:
    """Return a copy of a column of lists, with each list that had a gap written again."""
    table = _table_of(data)
    specs = [table.spec[table.spec.inputs[place]] for place in places]
    if len(specs) < sum(column.vector == specs[0].vector for column in table.spec.columns):
        return cells  # The model doesn't read every element.
    is_gap = np.column_stack([_gaps(data, spec.name) for spec in specs])
    rounded = np.column_stack([s.format.rounded(v) for s, v in zip(specs, values.T, strict=True)])
    whole = np.where(is_gap, rounded, data.inputs[:, places])
    filled = cells.to_numpy(object, copy=True)
    is_text = table.grid.frame is None or any(isinstance(cell, str) for cell in filled)
    for row in np.flatnonzero(is_gap.any(axis=1)):
        filled[row] = as_list(whole[row]) if is_text else whole[row].tolist()
    return pd.Series(filled, cells.index)
