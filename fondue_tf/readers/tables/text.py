"""CSV, TSV and other tables of separated values, compressed or not."""

import collections
import contextlib
import csv
import io
import itertools
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from pandas.io.common import get_handle

from fondue_tf.data.grid import Grid
from fondue_tf.data.memory import check_memory
from fondue_tf.data.options import TABLE, ReadOptions
from fondue_tf.errors import DataError
from fondue_tf.readers.tables import layout, rows
from fondue_tf.readers.tables.decoding import decoded
from fondue_tf.readers.tables.layout import Layout, Row

_SEPARATORS = tuple("\t;|, ")  # The later ones also occur inside cells.
_BLOCK = 2**22
_HINT = re.compile(r"(?i)sep=([ -~\t])\s*$")
_DAMAGE = (EOFError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
_REMEDY = "Use a sample of its rows, or save its numbers as .npy, which is read from the disk."


class TextFile:
    """A table of separated values, as a `CellFile`. Every cell stays text."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        options.allow(path.name, *TABLE, "separator", "encoding", "header_row")
        self._path = path
        self._content = decoded(read_bytes(path), path, options.encoding).encode()
        hint = _HINT.match(self._content[:20].partition(b"\n")[0].decode(errors="ignore"))
        given = options.separator or (hint and hint[1])
        self.separators: Sequence[str | None] = [given] if given else _SEPARATORS

    def head(self, separator: str | None) -> list[Row]:
        with self._reading():
            return [row for row, _ in self._first_records(separator, layout.HEAD_ROWS)]

    def glance(self, separator: str | None) -> list[Row]:
        try:
            head: list[Row] = [row for row, _ in self._first_records(separator, layout.HEAD_ROWS)]
        # With the wrong separator, a wide row is one cell and exceeds csv's size limit.
        except csv.Error:
            lines = _first_lines(self._content)
            head = list(csv.reader(lines, delimiter=separator or ",", quotechar=None))
        return [row for row in head if not layout.is_blank(row)]

    def grid(self, found: Layout) -> Grid:
        content, separator = self._content, found.separator or ","
        count = found.width * (content.count(b"\n") or content.count(b"\r"))
        # Each cell is held three times: as text, as a number and as an input.
        check_memory(len(content) + 20 * count, self._path, _REMEDY)
        with self._reading():
            above = self._first_records(separator, found.start)
            skipped = sum(len(line.encode()) for _, lines in above for line in lines)
            columns = _regular_columns(content, skipped, separator, found.width)
            if columns is None:
                # Python's csv reader needs more memory, as it makes a string for each cell.
                check_memory(len(content) + 90 * count, self._path, _REMEDY)
                body = rows.rectangular(list(_checked_rows(content, separator, found)), found)
            else:
                body = rows.Body(columns)
                if content.find(b'"', skipped) >= 0 and _matches(columns, "[\r\n]"):
                    collections.deque(_checked_rows(content, separator, found), maxlen=0)
        return rows.as_grid(body, found, self._path.name, found.notes)

    def _first_records(
        self, separator: str | None, count: int
    ) -> list[tuple[list[str], list[str]]]:
        return list(itertools.islice(_records(self._content, separator or ","), count))

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except csv.Error as error:
            raise DataError(
                f"Can't read {self._path}: {error}. Close or remove any stray quote."
            ) from error


def read_bytes(path: Path) -> bytes:
    """Return a file's content, unpacked."""
    check_memory(3 * path.stat().st_size, path, _REMEDY)
    content = io.BytesIO()
    try:
        with get_handle(path, "rb", compression="infer", is_text=False) as file:
            while block := file.handle.read(_BLOCK):
                check_memory(2 * content.tell(), path, _REMEDY)  # An archive declares no size.
                content.write(block)
    except _DAMAGE as error:
        raise DataError(f"Can't unpack {path} ({error}). Give one table, unpacked.") from error
    return content.getvalue()


def _records(content: bytes, separator: str) -> Iterator[tuple[list[str], list[str]]]:
    """Yield each row with the lines that it was made of. Excel's `sep=` is an empty row."""
    used: list[str] = []

    def lines() -> Iterator[str]:
        for line in io.TextIOWrapper(io.BytesIO(content), "utf-8", newline=""):
            used.append(line)
            yield "\n" if _HINT.match(line) else line.strip() + "\n" if separator == " " else line

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            yield row, used.copy()
            used.clear()
    except csv.Error as error:
        if len(used) > 1:  # The cell ran on past the reader's limit.
            raise _open_quote(reader.line_num - len(used) + 1) from error
        raise


def _open_quote(line: int) -> csv.Error:
    return csv.Error(f"a quote opens on line {line} and takes in the rows below")


def _checked_rows(content: bytes, separator: str, found: Layout) -> Iterator[list[str]]:
    """Yield the rows, refusing a quote that has swallowed the rows after it."""

    def is_row(line: str) -> bool:
        line = re.sub('"[^"]*"', lambda quoted: quoted[0].replace(separator, ""), line)
        parts = (line.split() if separator == " " else line.split(separator))[: found.width + 1]
        if found.numeric and len(parts) >= found.width:
            return layout.balance([parts[j].strip('"') for j in found.numeric]) >= 0
        return len(parts) == found.width > 1

    number = 1
    for row, lines in _records(content, separator):
        filled = list(filter(str.strip, lines[:20]))
        if len(filled) > 1 and sum(map(is_row, filled)) > len(filled) / 2:
            raise _open_quote(number)
        number += len(lines)
        yield row


def _first_lines(content: bytes) -> list[str]:
    return content[: csv.field_size_limit()].decode(errors="ignore").splitlines()[:-1][:20]


def _regular_columns(
    content: bytes, offset: int, separator: str, width: int
) -> list[pa.ChunkedArray] | None:
    """Split the columns with Arrow's fast reader. Return None if the rows need a closer look."""
    if separator == " " or width == 1:
        return None
    names = list(map(str, range(width)))
    try:
        body = pyarrow.csv.read_csv(
            pa.py_buffer(content)[offset:],
            pyarrow.csv.ReadOptions(column_names=names, block_size=max(_BLOCK, 4096 * width)),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=b'"' in content),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ).columns
    except pa.ArrowInvalid:
        return None
    return None if b' "' in content and _matches(body, '^ +"') else body


def _matches(body: list[pa.ChunkedArray], pattern: str) -> bool:
    return any(pc.any(pc.match_substring_regex(text, pattern)).as_py() for text in body)
