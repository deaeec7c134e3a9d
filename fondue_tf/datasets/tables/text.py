"""CSV, TSV and their kin."""

import collections
import csv
import itertools
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import charset_normalizer
import pandas as pd
import pyarrow as pa

from fondue_tf.datasets.dataset import Dataset
from fondue_tf.datasets.options import TABLE, ReadOptions
from fondue_tf.datasets.tables import assembly, cells, layout
from fondue_tf.errors import DataError

# The library gives valid UTF-8 its due priority only once it has tried ASCII as well.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_SEPARATORS = "\t;|, "  # A tie goes to the first, since the later ones also occur inside cells.
_SCORED_CELLS = 30
_BLOCK = 2**20
_HINT = re.compile(r"(?i)sep=([ -~\t])\s*$")
_PLAIN = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d+)?")


class _File(NamedTuple):
    path: Path
    encoding: str

    def lines(self) -> Iterator[str]:
        with self.path.open(encoding=self.encoding, newline="") as file:
            yield file.readline().removeprefix("\ufeff")
            yield from file

    def rows(self, separator: str) -> Any:
        """A `csv.reader`. Excel's hint about the separator comes as an empty row."""
        lines = ("\n" if _HINT.match(line) else line for line in self.lines())
        if separator == " ":
            lines = (line.strip() + "\n" for line in lines)
        return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def read_text(path: Path, options: ReadOptions) -> Dataset:
    """Read a table of separated values."""
    options.allow(path.name, *TABLE, "separator", "encoding", "header_row")
    encodings = [options.encoding] if options.encoding else _ENCODINGS
    with path.open("rb") as raw:  # Later blocks of plain ASCII would only cost the library time.
        first, later = raw.read(_BLOCK), iter(lambda: raw.read(_BLOCK), b"")
        content = b"".join([first, *itertools.filterfalse(bytes.isascii, later)])
    match = charset_normalizer.from_bytes(content, cp_isolation=encodings, threshold=1.0).best()
    if match is None:
        raise DataError(
            f"{path} is not text in {options.encoding or 'UTF-8, UTF-16 or Windows-1252'}. Save it "
            "as UTF-8, or name its encoding, as in --encoding=cp932."
        )
    # ASCII is UTF-8 too, and pandas reads only that in parallel.
    file = _File(path, "utf_8" if match.encoding == "ascii" else match.encoding)
    try:
        separator = options.separator or _separator(file)
        head = list(itertools.islice(file.rows(separator), layout.HEAD_ROWS))
        found = layout.find_layout(head, options.header_row)
        body = _regular(file, separator, found, _plain_columns(head, found, options))
        body = body or layout.rectangular(list(file.rows(separator)), found)
    except (csv.Error, UnicodeError) as error:
        raise DataError(
            f"{path} is not a table ({error}). Check its quotes and its kind."
        ) from error
    return assembly.assemble(layout.columns_of(body, found), path.name, options, notes=found.notes)


def _separator(file: _File) -> str:
    if hint := _HINT.match(next(file.lines(), "")):
        return hint[1]

    def score(separator: str) -> float:
        try:
            head = itertools.islice(file.rows(separator), layout.HEAD_ROWS)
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


def _plain_columns(head: list[list[str]], found: layout.Layout, options: ReadOptions) -> set[int]:
    """The columns that start with plain numbers, whose text needn't be kept."""
    rows = [row for row in head[found.start :] if len(row) == found.width]
    commas = any("," in cell and cells.is_number(cell) for row in rows for cell in row)
    if (
        commas
        or options.decimal == ","
        or options.id_column
        or (options.trained and options.trained.id_column)
    ):
        return set()
    filled = (list(filter(None, column)) for column in zip(*rows, strict=True))
    return {j for j, column in enumerate(filled) if column and all(map(_PLAIN.fullmatch, column))}


def _regular(
    file: _File, separator: str, found: layout.Layout, plain: set[int]
) -> list[pa.ChunkedArray] | None:
    """The columns by pandas's fast reader, or None if the rows are ragged."""
    if separator == " ":
        return None
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                file.path,
                sep=separator,
                encoding=file.encoding,
                header=None,
                skiprows=found.start,
                skipinitialspace=True,
                # Even an empty mapping makes pandas join its threads' pieces on one core.
                dtype={j: str for j in range(found.width) if j not in plain} or None,
                keep_default_na=False,
                na_values={j: ["", "NA", "NaN", "nan"] for j in plain},
            )
    except (pd.errors.ParserError, pd.errors.EmptyDataError):
        return None
    if frame.shape[1] != found.width:
        return None
    last = frame.iloc[:, -1]
    if last.isna().any() or (last == "").any():  # pandas pads a short row without a word.
        body = itertools.islice(file.rows(separator), found.start, None)
        if any(len(row) != found.width and not layout.is_blank(row) for row in body):
            return None
    return [
        pa.chunked_array([pa.array(series.to_numpy(), from_pandas=bool(series.hasnans))])
        if series.dtype.kind in "iuf"
        else cells.as_text(series)
        for _, series in frame.items()
    ]
