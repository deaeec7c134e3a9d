"""Writing rows to `.npy`, CSV or Parquet, a batch at a time."""

import csv
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from fondue_tf.data.strings import as_cell
from fondue_tf.datasets.tables.spelling import rounded, spell
from fondue_tf.errors import listing, warn

Columns: TypeAlias = Sequence[tuple[str, np.ndarray]]  # each a name and a value for every row

_ROW_GROUP_BYTES = 2**26


@dataclass(frozen=True)
class Rows:
    """Rows on their way to a file.

    Attributes:
        batches: Arrays with `count` rows in all.
        columns: The name of each value in a flattened row.
        categories: For a column that holds codes, what each stands for.
        ids: The name of a first column and its values, or None.
        last: More columns, which go after the others.
        spellings: For a column of numbers that stand for cells, how the cells were written.
    """

    batches: Iterator[np.ndarray]
    count: int
    columns: Sequence[str]
    categories: Mapping[str, Sequence[str]] = field(default_factory=dict)
    ids: tuple[str, np.ndarray] | None = None
    last: Columns = ()
    spellings: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


def write_npy(rows: Rows, path: Path) -> None:
    """The numbers alone, in the order of the input."""
    if rows.categories:
        warn(
            f"An .npy holds only numbers, so {listing(list(map(repr, rows.categories)))} got the "
            "position of each category in sorted order. A .csv or .parquet gets their names."
        )
    first = next(rows.batches)
    shape = (rows.count, *first.shape[1:])
    with path.open("wb") as file:
        header = {"descr": first.dtype.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for batch in itertools.chain([first], rows.batches):
            file.write(np.ascontiguousarray(batch).data)


def write_csv(rows: Rows, path: Path) -> None:
    """UTF-8, in which no text is a formula. Decimal commas call for semicolons."""
    tables = _tables(rows, as_cell, spell)
    first = next(tables)
    tables = itertools.chain([first], tables)
    if not rows.spellings:
        with path.open("wb") as file, pyarrow.csv.CSVWriter(file, first.schema) as writer:
            for table in tables:
                writer.write_table(table)
        return
    has_commas = any(each[3:] and each[3][0] == "," for each in rows.spellings.values())
    with path.open("w", encoding="utf-8", newline="") as text:  # Arrow would quote every number.
        lines = csv.writer(text, delimiter=";" if has_commas else ",", lineterminator="\n")
        lines.writerow(first.column_names)
        for table in tables:
            lines.writerows(zip(*(column.to_pylist() for column in table.columns), strict=True))


def write_parquet(rows: Rows, path: Path) -> None:
    """In row groups of about 64 MB."""
    tables = _tables(rows, str, rounded)
    first = next(tables)
    group = max(1, _ROW_GROUP_BYTES // first.nbytes)
    tables = itertools.chain([first], tables)
    with path.open("wb") as file, pyarrow.parquet.ParquetWriter(file, first.schema) as writer:
        while some := list(itertools.islice(tables, group)):
            writer.write_table(pa.concat_tables(some))


def _tables(rows: Rows, guard: Callable[[str], str], as_cells: Callable) -> Iterator[pa.Table]:
    def texts(values: Any) -> pa.Array:  # A file's name needn't be valid Unicode.
        spelled = (None if v is None or v != v else guard(str(v)) for v in values)
        return pa.array([s and s.encode(errors="backslashreplace") for s in spelled], pa.string())

    names = [guard(name) for name in rows.columns]
    levels = {name: texts(values) for name, values in rows.categories.items()}
    first = [rows.ids] if rows.ids else []
    for name, _ in (*first, *rows.last):
        name = guard(name)
        while name in names:
            name += "_id" if len(names) < len(rows.columns) + len(first) else "_input"
        names.append(name)
    if first:
        names.insert(0, names.pop(len(rows.columns)))

    def copied(values: Any) -> pa.Array:
        is_typed = values.dtype.kind in "biufM" or {*map(type, values)} == {int, type(None)}
        if is_typed and values.dtype == object and max(filter(None, values), default=0) >= 2**63:
            return pa.array(values, pa.uint64())
        return pa.array(values) if is_typed else texts(values)

    def made(name: str, values: np.ndarray) -> pa.Array:
        missing = np.isnan(values)
        if name in levels:
            return levels[name].take(pa.array(np.nan_to_num(values).astype(int), mask=missing))
        if name in rows.spellings:
            return pa.array(as_cells(values, rows.spellings[name]), mask=missing)
        return pa.array(values)

    extra, start = [copied(values) for _, values in (*first, *rows.last)], 0
    for batch in rows.batches:
        values = np.ascontiguousarray(batch.reshape(len(batch), -1).T)
        arrays = list(map(made, rows.columns, values))
        more = [column[start : start + len(batch)] for column in extra]
        start += len(batch)
        yield pa.table([*more[: len(first)], *arrays, *more[len(first) :]], names)
