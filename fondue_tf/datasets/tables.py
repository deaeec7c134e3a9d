"""Making a `Dataset` of a table: by guessing in training, and by a model's spec afterwards."""

import dataclasses
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow.compute as pc

from fondue_tf import backend
from fondue_tf.data.blocks import chunks
from fondue_tf.data.column_spec import ColumnSpec
from fondue_tf.data.constants import changed_columns
from fondue_tf.data.dataset import Dataset
from fondue_tf.data.grid import Grid, GridColumn
from fondue_tf.data.options import ReadOptions
from fondue_tf.data.table import Table
from fondue_tf.data.table_spec import TableSpec
from fondue_tf.detection import kinds
from fondue_tf.detection.candidate import Candidate
from fondue_tf.detection.header import guess_layout
from fondue_tf.detection.numbers import find_formats
from fondue_tf.detection.table_spec import infer_spec
from fondue_tf.detection.transposing import transpose
from fondue_tf.errors import DataError, listing, warn
from fondue_tf.readers.tables.layout import CellFile
from fondue_tf.readers.tables.locating import locate

_LONGEST_EXACT = 2**53  # Above this, different ids could round to the same float.


def for_training(
    opened: Grid | CellFile, options: ReadOptions, keep: Collection[str] = ()
) -> Dataset:
    """Infer a table's spec, and read the table with it. No column in `keep` is set aside."""
    grid, options = open_table(opened, options)
    spec, grid, positions = infer_spec(grid, options, keep=keep)
    data = as_dataset(spec.read(grid), options.missing or "impute", positions, options.label)
    weights = read_weights(grid, options)
    if weights is not None and len(weights) > len(data):  # Rows with gaps were dropped.
        rows = np.arange(len(grid)) if positions is None else positions
        weights = weights[np.isin(rows, np.asarray(data.positions))]
    return dataclasses.replace(data, weights=weights, is_other=None)


def for_model(opened: Grid | CellFile, spec: TableSpec, options: ReadOptions) -> Dataset:
    """Read new data with a model's spec. Rows of units, totals or notes are kept, as NaN."""
    if isinstance(opened, Grid) or options.transpose:
        grid, options = open_table(opened, options)
    else:
        grid = opened.grid(locate(spec, opened, options.header_row))
    if options.id_column:
        id_column = grid.find(options.id_column, "--id_column names").name
        added = [] if id_column in spec else [ColumnSpec(id_column, "id")]
        spec = dataclasses.replace(spec.with_columns(added), id_column=id_column)
    table = spec.read(grid, options.decimal)
    if table.is_other.any():
        warn(
            f"{table.is_other.sum():,} of the rows, from data row {table.is_other.argmax() + 1}, "
            "hold units, totals or a note. Outputs leave them empty, and `impute` copies them. If "
            "they are samples, name the column of their labels with --include."
        )
    data = as_dataset(table, options.missing or "impute", label=options.label)
    rows = slice(None) if data.positions is None else data.positions
    changed = changed_columns(table)[rows] if spec.constants else None
    return dataclasses.replace(data, table=table, changed=changed)


def open_table(opened: Grid | CellFile, options: ReadOptions) -> tuple[Grid, ReadOptions]:
    """Find a table's cells without a spec. Return them with the options that are still to apply."""
    if not isinstance(opened, Grid):
        opened = opened.grid(guess_layout(opened, options.header_row))
    return transpose(opened, options) if options.transpose else (opened, options)


def as_dataset(
    table: Table, missing: str, positions: np.ndarray | None = None, label: str | None = None
) -> Dataset:
    """Build a `Dataset` from a table: its values, ids, labels, covariates and unused columns.

    Args:
        table: What was read.
        missing: `impute`, `drop` or `error`.
        positions: The place of each of its rows in the source, if some were left out before.
        label: The name of the column of classes.
    """
    spec, grid = table.spec, table.grid
    rows = np.arange(len(grid)) if positions is None else positions
    kept = _rows_to_keep(table, missing)
    names = dict(grid.index)
    if spec.id_column and spec.id_column in table.cells:
        names = {table.cells[spec.id_column].name: _as_ids(table.cells[spec.id_column])}
    id_column, ids = next(iter(names.items()), (None, rows))
    taken = {
        table.cells[column.name].vector or table.cells[column.name].name
        for column in spec.columns
        if column.name in table.cells
        and (column.name in table.columns or column.role == "constant")
    }
    others = [column for column in grid.columns if column.name not in taken]
    aside = {column.name: _as_array(column) for column in others if column.vectors is None}
    aside |= grid.index if len(grid.index) > 1 else {}
    unused = len(others) + sum(c.role == "constant" and c.name in table.cells for c in spec.columns)
    labels = read_labels(grid, label, spec)
    return dataclasses.replace(
        side_by_side(table, spec.inputs, ids, kept),
        labels=None if labels is None else labels[kept],
        id_column=id_column,
        other_ids={name: values[kept] for name, values in names.items() if name != id_column},
        covariates=side_by_side(table, spec.covariates, ids, kept) if spec.covariates else None,
        aside={name: values[kept] for name, values in aside.items()},
        positions=None if positions is None and isinstance(kept, slice) else rows[kept],
        is_other=table.is_other[kept] if table.is_other[kept].any() else None,
        notes=(f"{unused:,} more not used", *grid.notes) if unused else grid.notes,
    )


def side_by_side(
    table: Table, names: Sequence[str], ids: np.ndarray, kept: np.ndarray | slice
) -> Dataset:
    """Return a `Dataset` of the named columns of a table, with only the `kept` rows."""
    columns = [table.columns[name] for name in names]
    inputs = np.empty((len(ids), len(columns)))

    def fill(part: slice) -> None:  # by blocks of rows, as whole columns would thrash the cache
        inputs[part] = np.array([column.numbers[part] for column in columns]).T

    with ThreadPoolExecutor(backend.cpu_count()) as pool:
        list(pool.map(fill, chunks(*inputs.shape)))
    censored = None
    if any(column.censored is not None for column in columns):
        exact = np.zeros(len(ids), np.int8)
        censored = np.column_stack([exact if c.censored is None else c.censored for c in columns])
    return Dataset(
        inputs[kept],
        None,
        ids[kept],
        table.grid.name,
        columns=tuple(names),
        categories={n: c.levels for n, c in zip(names, columns, strict=True) if c.levels},
        spec=table.spec,
        censored=None if censored is None else censored[kept],
    )


def read_labels(grid: Grid, name: str | None, spec: TableSpec) -> np.ndarray | None:
    """Return the text of a column of classes, with NaN where it is missing."""
    if name is None:
        return None
    column = grid.find(name, "--label names").with_labels()
    blank = Candidate(column, ColumnSpec(column.name), spec.marks_of_missing(column.name))
    classes = kinds.as_category(blank)
    places = np.nan_to_num(classes.values, nan=-1).astype(int)
    return np.array([*classes.read.levels, np.nan], object)[places]


def read_weights(grid: Grid, options: ReadOptions) -> np.ndarray | None:
    """Return the column of sampling weights that the options name, if they name one."""
    if options.weights is None:
        return None
    column = grid.find(options.weights, "--weights names")
    found = find_formats([column], {column.name: frozenset()}, options.decimal, grid.separator)
    if column.name not in found:
        raise DataError(f"--weights names {column.name!r}, which holds text. Name another column.")
    return check_weights(found[column.name].parse(column).numbers, f"Column {column.name!r}")


def check_weights(weights: np.ndarray, what: str) -> np.ndarray:
    """Refuse weights that are missing, negative or all zero."""
    if (is_bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        raise DataError(
            f"{what} has a missing or negative weight in data row {is_bad.argmax() + 1}. Correct "
            "it. A weight of 0 leaves its row out."
        )
    if not weights.any():
        raise DataError(f"{what} has only weights of zero. Give some rows a weight.")
    return weights


def _as_array(column: GridColumn) -> np.ndarray:
    """Return a column's numbers if it has plain ones, and otherwise its text."""
    numbers = column.plain()
    if numbers is None or (np.abs(numbers) > _LONGEST_EXACT).any():
        return column.cells.to_numpy()
    return numbers


def _as_ids(column: GridColumn) -> np.ndarray:
    """Return ids as they were written, so that 007 stays 007."""
    if column.text is None:
        return column.cells.to_numpy() if column.numbers is None else column.numbers
    if column.type in ("i", "u"):  # Integers arrive as text when some are missing.
        return np.array([int(cell) if cell else None for cell in column.text.to_pylist()], object)
    return pc.utf8_ltrim(column.text, " ").to_numpy()


def _rows_to_keep(table: Table, missing: str) -> np.ndarray | slice:
    """Return the rows to keep under the `missing` policy, and warn of any missing values."""
    read = {name: column for name, column in table.columns.items() if name in table.cells}
    gaps = {name: np.isnan(column.numbers) for name, column in read.items()}
    if table.is_other.any():
        gaps = {name: is_gap & ~table.is_other for name, is_gap in gaps.items()}
    counts = {name: count for name, is_gap in gaps.items() if (count := np.count_nonzero(is_gap))}
    if not counts:
        return slice(None)
    has_gap = np.logical_or.reduce([gaps[name] for name in counts])
    where = listing([f"{count:,} in {name!r}" for name, count in counts.items()])
    total = sum(counts.values())
    what = f"{total:,} missing values (NaN) in {has_gap.sum():,} of its rows: {where}"
    if missing == "error":
        raise DataError(f"The data has {what}. Pass --missing=impute or --missing=drop.")
    if missing == "impute":
        warn(f"The data has {what}. Those rows are kept; --missing=drop leaves them out.")
        if len(counts) == len(gaps) and (is_blank := np.logical_and.reduce([*gaps.values()])).any():
            warn(
                f"There is no value in {is_blank.sum():,} of the rows, such as data row "
                f"{is_blank.argmax() + 1}. They keep their place in outputs, and are not "
                "trained on."
            )
        return slice(None)
    if has_gap.all():
        raise DataError(f"No row is whole: {what}. Use --missing=impute, or --exclude columns.")
    warn(f"Dropped the rows with {what}.")
    return ~has_gap
