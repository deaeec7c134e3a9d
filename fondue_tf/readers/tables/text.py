"""CSV, TSV and other tables of separated values, compressed or not."""

import collections
import csv
import io
import itertools
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import charset_normalizer
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from pandas.io.common import get_handle

from fondue_tf.data.memory import check_memory
from fondue_tf.data.options import TABLE, ReadOptions
from fondue_tf.datasets.tables import layout, parsing, rows
from fondue_tf.datasets.tables.parsing import Table
from fondue_tf.errors import DataError

# The library gives valid UTF-8 its due priority only once it has tried ASCII as well.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_SEPARATORS = "\t;|, "  # A tie goes to the first, since the later ones also occur inside cells.
_SCORED_CELLS = 30
_BLOCK = 2**22
_HINT = re.compile(r"(?i)sep=([ -~\t])\s*$")
_DAMAGE = (EOFError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
_REMEDY = "Use a sample of its rows, or save its numbers as .npy, which is read from the disk."


def read_text(path: Path, options: ReadOptions) -> Table:
    """Read a table of separated values. Every cell stays text."""
    options.allow(path.name, *TABLE, "separator", "encoding", "header_row")
    content = _as_utf8(read_bytes(path), path, options.encoding)
    try:
        separator = options.separator or _separator(content)
        head = list(itertools.islice(_records(content, separator), layout.HEAD_ROWS))
        found = layout.find_layout([row for row, _ in head], options.header_row)
        count = found.width * (content.count(b"\n") or content.count(b"\r"))
        check_memory(len(content) + 20 * count, path, _REMEDY)  # as text, numbers and inputs
        skipped = sum(len(line.encode()) for _, lines in head[: found.start] for line in lines)
        body = _regular_columns(content, skipped, separator, found.width)
        if body is None:
            check_memory(len(content) + 90 * count, path, _REMEDY)  # Python's strings are large.
            body = rows.rectangular(list(_checked_rows(content, separator, found)), found)
        elif content.find(b'"', skipped) >= 0 and _matches(body, "[\r\n]"):
            collections.deque(_checked_rows(content, separator, found), maxlen=0)
    except csv.Error as error:
        raise DataError(f"Can't read {path}: {error}. Close or remove any stray quote.") from error
    return Table(rows.columns_of(body, found), path.name, notes=found.notes, separator=separator)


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


def _as_utf8(content: bytes, path: Path, encoding: str | None) -> bytes:
    try:
        text = (
            content.decode(encoding)
            if encoding
            else charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0)[0]
        )
    except (LookupError, UnicodeError) as error:
        raise DataError(
            f"{path} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. Save it as "
            "UTF-8, or name its encoding, as in --encoding=cp932."
        ) from error
    return str(text).removeprefix("\ufeff").encode()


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


def _checked_rows(content: bytes, separator: str, found: layout.Layout) -> Iterator[list[str]]:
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


def _separator(content: bytes) -> str:
    if hint := _HINT.match(content[:20].partition(b"\n")[0].decode(errors="ignore")):
        return hint[1]

    def score(separator: str) -> float:
        try:
            head = itertools.islice(_records(content, separator), layout.HEAD_ROWS)
            lower = [row for row, _ in head if not layout.is_blank(row)]
        except csv.Error:  # A wide row, left in one piece, is past the reader's limit.
            lower = list(csv.reader(_first_lines(content), delimiter=separator, quotechar=None))
        lower = lower[len(lower) // 2 :]
        widths = collections.Counter(map(len, lower))
        width, count = widths.most_common(1)[0] if lower else (0, 0)
        if width < 2:
            return 0
        sample = [cell for row in lower for cell in row[:_SCORED_CELLS]]
        split_badly = sum(bool(re.search(r"[\t;|]|,$|^,|,.*,", cell)) for cell in sample)
        quality = (sum(map(parsing.is_number, sample)) - split_badly) / len(sample)
        return count / len(lower) * (2 + quality) - 0.3 * (separator == " ")

    scores = {separator: score(separator) for separator in _SEPARATORS}
    # Decimal commas make a comma look like a separator, where a tab or a semicolon is no accident.
    return next((s for s in "\t;" if scores[s] >= 1.9), max(scores, key=scores.__getitem__))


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
