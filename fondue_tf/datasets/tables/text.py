"""CSV, TSV and their kin."""

import collections
import csv
import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import charset_normalizer
import pyarrow as pa
import pyarrow.csv

from fondue_tf.datasets.dataset import Dataset
from fondue_tf.datasets.options import TABLE, ReadOptions
from fondue_tf.datasets.tables import assembly, cells, layout
from fondue_tf.errors import DataError

_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_SEPARATORS = "\t;|, "  # A tie goes to the first, since the later ones also occur inside cells.
_SCORED_CELLS = 30


def read_text(path: Path, options: ReadOptions) -> Dataset:
    """Read a table of separated values."""
    options.allow(path.name, *TABLE, "separator", "encoding", "header_row")
    encodings = [options.encoding] if options.encoding else _ENCODINGS
    text = charset_normalizer.from_path(path, cp_isolation=encodings, threshold=1.0).best()
    if text is None:
        raise DataError(
            f"{path} is not text in {options.encoding or 'UTF-8, UTF-16 or Windows-1252'}. Save it "
            "as UTF-8, or name its encoding, as in --encoding=cp932."
        )
    content = str(text).encode()
    del text
    try:
        separator = options.separator or _separator(content)
        head = list(itertools.islice(_rows(content, separator), layout.HEAD_ROWS))
        found = layout.find_layout(head, options.header_row)
        body = _regular(content, separator, found)
        body = body or layout.rectangular(list(_rows(content, separator)), found)
    except csv.Error as error:
        raise DataError(
            f"{path} is not a table ({error}). Check its quotes and its kind."
        ) from error
    return assembly.assemble(layout.columns_of(body, found), path.name, options)


def _lines(content: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")


def _rows(content: bytes, separator: str) -> Iterator[list[str]]:
    lines = _lines(content)
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    if content[:4].lower() == b"sep=":  # Excel's hint is no row of the table.
        next(rows)
        yield []
    yield from rows


def _separator(content: bytes) -> str:
    if hint := re.match(rb"(?i)sep=([ -~\t])\s", content):
        return hint[1].decode()

    def score(separator: str) -> float:
        try:
            head = itertools.islice(_rows(content, separator), layout.HEAD_ROWS)
            rows = [row for row in head if not layout.is_blank(row)]
        except csv.Error:  # A wide row, left in one piece, is past the reader's limit.
            return 0
        rows = rows[len(rows) // 2 :]
        width, count = max(
            collections.Counter(map(len, rows)).items(), key=lambda x: x[1], default=(0, 0)
        )
        if width < 2:
            return 0
        sample = [cell for row in rows for cell in row[:_SCORED_CELLS]]
        split_badly = sum(bool(re.search(r"[\t;|]|,$|^,|,.*,", cell)) for cell in sample) / len(
            sample
        )
        numbers = sum(map(cells.is_number, sample)) / len(sample)
        return count / len(rows) * (2 + numbers - split_badly) - 0.3 * (separator == " ")

    scores = {separator: score(separator) for separator in _SEPARATORS}
    # Decimal commas make a comma look like a separator, where a tab or a semicolon is no accident.
    return next((s for s in "\t;" if scores[s] >= 1.9), max(scores, key=scores.__getitem__))


def _regular(content: bytes, separator: str, found: layout.Layout) -> list[pa.ChunkedArray] | None:
    """The columns by Arrow's parallel reader, or None if rows are ragged or padded with spaces."""
    if separator == " " or f'{separator} "'.encode() in content[: 2**20]:
        return None
    names = [str(j) for j in range(found.width)]
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(content)[_offset(content, separator, found.start) :]),
            pyarrow.csv.ReadOptions(column_names=names, block_size=2**24),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=b'"' in content),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ).columns
    except pa.ArrowInvalid:
        return None


def _offset(content: bytes, separator: str, rows: int) -> int:
    """The bytes in the first rows, of which some may take several lines."""
    reader = csv.reader(_lines(content), delimiter=separator, skipinitialspace=True)
    collections.deque(itertools.islice(reader, rows), 0)
    return sum(len(line.encode()) for line in itertools.islice(_lines(content), reader.line_num))
