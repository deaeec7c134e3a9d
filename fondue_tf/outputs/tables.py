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

from fondue_tf.data.column_spec import ColumnSpec
from fondue_tf.data.strings import as_cell
from fondue_tf.errors import listing, warn

Columns: TypeAlias = Sequence[tuple[str, np.ndarray]]  # each a name and a value for every row

_ROW_GROUP_BYTES = 2**26


@dataclass(frozen=True)
class Rows:
    """Rows on their way to a file.

    Attributes:
        batches: Arrays with `count` rows in all.
        columns: The name of each value in a flattened row.
        specs: For a column whose values stand for cells, the spec that writes them.
        ids: The names and values of the columns that go before the others.
        last: More columns, which go after the others.
    """

    batches: Iterator[np.ndarray]
    count: int
    columns: Sequence[str]
    specs: Mapping[str, ColumnSpec] = field(default_factory=dict)
    ids: Columns = ()
    last: Columns = ()


def write_npy(rows: Rows, path: Path) -> None:
    """The numbers alone, in the order of the input."""
    if words := [repr(name) for name, spec in rows.specs.items() if spec.holds_words]:
        warn(
            f"An .npy holds only numbers, so {listing(words)} got the position of each category "
            "in sorted order, or of each step on its scale. A .csv or .parquet gets their names."
        )
    first = next(rows.batches)
    shape = (rows.count, *first.shape[1:])
    with path.open("wb") as file:
        header = {"descr": first.dtype.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for batch in itertools.chain([first], rows.batches):
            file.write(np.ascontiguousarray(batch).data)


def write_csv(rows: Rows, path: Path) -> None:
    """Write a UTF-8 CSV in which no cell runs as a formula. With decimal commas, `;` separates."""
    tables = _tables(rows, as_text=True)
    first = next(tables)
    tables = itertools.chain([first], tables)
    formats = [spec.format for spec in rows.specs.values() if not spec.holds_words]
    if not formats:
        with path.open("wb") as file, pyarrow.csv.CSVWriter(file, first.schema) as writer:
            for table in tables:
                writer.write_table(table)
        return
    has_commas = any(each.decimal == "," for each in formats)
    with path.open("w", encoding="utf-8", newline="") as text:  # Arrow would quote every number.
        lines = csv.writer(text, delimiter=";" if has_commas else ",", lineterminator="\n")
        lines.writerow(first.column_names)
        for table in tables:
            lines.writerows(zip(*(column.to_pylist() for column in table.columns), strict=True))


def write_parquet(rows: Rows, path: Path) -> None:
    """In row groups of about 64 MB."""
    tables = _tables(rows, as_text=False)
    first = next(tables)
    group = max(1, _ROW_GROUP_BYTES // first.nbytes)
    tables = itertools.chain([first], tables)
    with path.open("wb") as file, pyarrow.parquet.ParquetWriter(file, first.schema) as writer:
        while some := list(itertools.islice(tables, group)):
            writer.write_table(pa.concat_tables(some))


def _tables(rows: Rows, as_text: bool) -> Iterator[pa.Table]:
    """Give each batch as a table. `as_text` spells its cells for a CSV."""
    guard = as_cell if as_text else str
    names = _names(rows, guard)
    extra = [_copied(values, guard) for _, values in (*rows.ids, *rows.last)]
    start = 0
    for batch in rows.batches:
        values = np.ascontiguousarray(batch.reshape(len(batch), -1).T)
        specs = map(rows.specs.get, rows.columns)
        arrays = [_made(*each, as_text) for each in zip(values, specs, strict=True)]
        more = [column[start : start + len(batch)] for column in extra]
        start += len(batch)
        yield pa.table([*more[: len(rows.ids)], *arrays, *more[len(rows.ids) :]], names)


def _names(rows: Rows, guard: Callable[[str], str]) -> list[str]:
    """Name every column. A copied input column gets a suffix if its name is already taken."""
    made = [guard(name) for name in rows.columns]
    copied: list[str] = []
    for number, (name, _) in enumerate((*rows.ids, *rows.last)):
        name = guard(name)
        while name in made or name in copied:
            name += "_id" if number < len(rows.ids) else "_input"
        copied.append(name)
    return [*copied[: len(rows.ids)], *made, *copied[len(rows.ids) :]]


def _made(values: np.ndarray, spec: ColumnSpec | None, as_text: bool) -> pa.Array:
    """Return a column of model output as an Arrow array, with an empty cell for each NaN."""
    is_missing = np.isnan(values)
    if spec is None:
        return pa.array(values, mask=is_missing)
    if not spec.holds_words:
        cells = spec.write(values) if as_text else spec.format.rounded(values)
        return pa.array(cells, mask=is_missing)
    levels = _texts(spec.levels, as_cell if as_text else str)
    places = pa.array(spec.places_of(values), pa.int32(), mask=is_missing)
    if spec.in_words and not as_text:
        return pa.DictionaryArray.from_arrays(places, levels, ordered=True)
    return levels.take(places)


def _copied(values: Any, guard: Callable[[str], str]) -> pa.Array:
    """Return a column copied from the input as an Arrow array, keeping its type if possible."""
    if values.dtype.kind in "biufM":
        return pa.array(values, from_pandas=True)
    if {*map(type, values)} != {int, type(None)}:
        return _texts(values, guard)
    is_large = max(filter(None, values), default=0) >= 2**63
    return pa.array(values, pa.uint64() if is_large else None)


def _texts(values: Any, guard: Callable[[str], str]) -> pa.Array:
    cells = (None if _is_missing(value) else guard(_as_text(value)) for value in values)
    # A file's name needn't be valid Unicode.
    return pa.array(
        [cell and cell.encode(errors="backslashreplace") for cell in cells], pa.string()
    )


def _is_missing(value: Any) -> bool:
    return value is None or str(value) in ("<NA>", "NaT") or (np.isscalar(value) and value != value)


def _as_text(value: Any) -> str:
    return str(value.tolist() if isinstance(value, np.ndarray) else value)
