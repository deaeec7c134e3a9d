"""Applying a `TableSpec` to a grid. Each row reads the same, whichever others come with it."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from fondue_tf import backend
from fondue_tf.data import decimal_marks, vectors
from fondue_tf.data.column_spec import ColumnSpec, TableColumn
from fondue_tf.data.decimal_marks import Mark
from fondue_tf.data.grid import Grid, GridColumn
from fondue_tf.data.names import Names
from fondue_tf.data.number_format import Parsed
from fondue_tf.data.numbers import AMBIGUOUS
from fondue_tf.data.other_rows import find_other_rows
from fondue_tf.data.table_spec import TableSpec
from fondue_tf.errors import DataError, listing


@dataclass(frozen=True, eq=False)
class Table:
    """A grid that has been read. Its mappings use the spec's column names, not the grid's.

    Attributes:
        columns: The values of each input and covariate.
        cells: The matching grid column for each column of the spec that is present.
        marks: The decimal mark that each column of numbers was read with.
        is_other: The rows that hold no data, but units, totals or a note. Their values are NaN.
        other_units: For each column that has a number in another unit, the first such cell.
    """

    spec: TableSpec
    grid: Grid
    columns: Mapping[str, TableColumn]
    cells: Mapping[str, GridColumn]
    marks: Mapping[str, Mark]
    is_other: np.ndarray
    other_units: Mapping[str, str]


def read_table(spec: TableSpec, grid: Grid, decimal: str | None) -> Table:
    """See `TableSpec.read`."""
    cells = match_columns(spec, grid)
    present = [column for column in spec.used if column.name in cells]
    numeric = [column for column in present if not column.holds_words]
    missing = {column.name: spec.marks_of_missing(column.name) for column in present}
    read_plain([(cells[column.name], missing[column.name]) for column in numeric])
    marks = _decimal_marks(spec, grid, numeric, cells, decimal)
    categories: dict[str, TableColumn] = {}
    numbers: dict[str, Parsed] = {}
    for column in present:
        name = column.name
        if column.is_category:
            categories[name] = column.read_category(cells[name], missing[name])
        else:
            numbers[name] = column.read_numbers(cells[name], missing[name], marks.get(name))
    unsure = [name for name, mark in marks.items() if not mark.is_sure]
    if grid.separator and unsure and not any(spec[name].format.decimal for name in marks):
        pairs = ((cells[name], numbers[name].numbers) for name in unsure)
        decimal_marks.check_points(pairs, grid.separator)
    is_other = find_other_rows(spec, grid, cells, numbers, categories)
    is_data = ~is_other if not is_other.all() else np.ones(len(grid), bool)
    other_units = {}
    for name, parsed in numbers.items():
        _check_numbers(spec[name], cells[name], parsed, is_data)
        if (row := _first(parsed.is_other_unit, is_data)) is not None:
            other_units[name] = cells[name].cells[row].as_py()
    read = categories | {n: TableColumn(p.numbers, (), p.censored) for n, p in numbers.items()}
    absent = np.full(len(grid), np.nan)
    columns = {
        column.name: _blanked(read[column.name], is_other)
        if column.name in read
        else TableColumn(absent, column.levels if column.is_category else ())
        for column in spec.used
    }
    return Table(spec, grid, columns, cells, marks, is_other, other_units)


def read_plain(columns: list[tuple[GridColumn, frozenset[str]]]) -> None:
    """Parse columns of plain numbers in parallel, to fill the cache of `GridColumn.plain`."""
    texts = [pair for pair in columns if pair[0].text is not None]
    with ThreadPoolExecutor(backend.cpu_count()) as pool:
        list(pool.map(lambda pair: pair[0].plain(pair[1]), texts))


def match_columns(spec: TableSpec, grid: Grid) -> dict[str, GridColumn]:
    """Return the grid's column for each of the spec's. Refuse a grid that lacks a needed one."""
    own = {column.name: column for column in grid.columns}
    own |= _elements(spec, own)
    names = Names(own)
    needed = {column.name for column in spec.used if column.role != "derived"}
    found = {}
    for column in spec.columns:
        is_needed = column.name in needed
        name = names.find(column.name, "the model needs") if is_needed else names.get(column.name)
        if name is not None:
            found[column.name] = own[name]
    taken = [found[column.name].name for column in spec.used if column.name in found]
    if len(set(taken)) < len(taken):
        raise DataError("One column stands for two of the model's. Name them as in training.")
    # A duplicated header is accepted if the spec has the renamed copy too, since the training data
    # then had the same duplicate.
    for name, header in grid.renamed.items():
        if header in taken and name not in spec:
            raise DataError(
                f"The table has more than one column {header!r}, which the model needs. Rename or "
                "remove the others."
            )
    return found


def _elements(spec: TableSpec, own: Mapping[str, GridColumn]) -> dict[str, GridColumn]:
    """Return the elements of each column of vectors that the model reads, by the spec's names."""
    names = Names(own)
    elements: dict[str, GridColumn] = {}
    for vector in dict.fromkeys(column.vector for column in spec.used if column.vector):
        name = names.get(vector)
        if name is None:  # The elements may each have a column, as in a file of `sample`.
            continue
        wanted = [column.name for column in spec.columns if column.vector == vector]
        found = vectors.vectors_in(own[name])
        if found is not None and not found.shape[1]:
            found = np.full((len(found), len(wanted)), np.nan)
        if found is None or found.shape[1] != len(wanted):
            raise DataError(
                f"In training, each cell of column {name!r} was a list of {len(wanted):,} numbers, "
                "and now some are not. Correct them, or leave them empty."
            )
        elements |= dict(zip(wanted, vectors.elements(own[name], found), strict=True))
    return elements


def _decimal_marks(
    spec: TableSpec,
    grid: Grid,
    numeric: list[ColumnSpec],
    cells: Mapping[str, GridColumn],
    given: str | None,
) -> dict[str, Mark]:
    """Choose each column's decimal mark: the user's, else a proven one, else the saved one."""
    if given:
        return {column.name: Mark(given, True) for column in numeric}
    texts = [column for column in numeric if cells[column.name].untyped is not None]
    spelled = {
        column.name
        for column in texts
        if cells[column.name].plain(spec.marks_of_missing(column.name)) is None
    }
    has_commas = any(decimal_marks.has_comma(cells[name]) for name in spelled)
    shown: set[str] = set()
    switched: set[str] = set()
    if has_commas or any(column.format.decimal == "," for column in texts):
        for column in texts:
            proven = decimal_marks.marks_of_first_cells(cells[column.name])
            shown |= proven
            # Proof of the other mark means that the file's locale differs from the training data's.
            if column.format.decimal:
                switched |= proven - {column.format.decimal}
    # If the separator differs from training, the locale may too. Then 1,234 is read as thousands
    # only in a column that had thousands separators in training.
    is_same_dialect = spec.dialect is not None and spec.dialect.separator == grid.separator
    marks = {}
    for column in texts:
        saved = column.format.decimal
        others = switched if saved else shown
        own = set[str]()
        if column.name in spelled or "," in {saved, *others}:
            own = decimal_marks.proven_marks(cells[column.name].scanned[1])
        proven = own or others
        if len(proven) == 1:
            marks[column.name] = Mark(min(proven), True)
        else:
            is_sure = bool(saved and (is_same_dialect or column.format.thousands))
            marks[column.name] = Mark(saved or ".", is_sure)
    return marks


def _check_numbers(
    spec: ColumnSpec, column: GridColumn, parsed: Parsed, is_data: np.ndarray
) -> None:
    """Refuse a word, an ambiguous number or infinity in a column of numbers."""

    def cell_in(row: int) -> str:
        return f"has {column.cells[row].as_py()!r} in data row {row + 1}"

    if (row := _first(parsed.is_word, is_data)) is not None:
        held = f"the steps {listing(list(map(repr, spec.levels)))}" if spec.in_words else "numbers"
        raise DataError(
            f"Column {column.name!r} held {held} in training, and {cell_in(row)}. Correct it, or "
            "if that marks a missing value, add it to --na_values."
        )
    if (row := _first(parsed.is_ambiguous, is_data)) is not None:
        raise DataError(f"Column {column.name!r} {cell_in(row)}, {AMBIGUOUS}")
    if (row := _first(np.isinf(parsed.numbers), is_data)) is not None:
        raise DataError(
            f"Column {column.name!r} has infinity in data row {row + 1}. Correct it, or read it "
            "as a missing value with --na_values=inf,-inf."
        )


def _first(mask: np.ndarray | None, is_data: np.ndarray) -> int | None:
    """Return the first row of data that a mask marks."""
    if mask is None or not mask.any():
        return None
    rows = np.flatnonzero(mask & is_data)
    return int(rows[0]) if len(rows) else None


def _blanked(column: TableColumn, is_other: np.ndarray) -> TableColumn:
    if not is_other.any():
        return column
    censored = None if column.censored is None else column.censored * ~is_other
    return TableColumn(np.where(is_other, np.nan, column.numbers), column.levels, censored)
