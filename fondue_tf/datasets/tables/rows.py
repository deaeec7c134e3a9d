"""Turning the rows of a grid into named columns, without the rows that aren't data.

Every row that is left out is named in a warning, unless it is blank.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fondue_tf.data.strings import normalize
from fondue_tf.datasets.tables.layout import Layout, Row, balance, is_blank, warn_left_out
from fondue_tf.datasets.tables.parsing import MISSING_VALUES, RawColumn, is_number
from fondue_tf.errors import DataError, warn

_SUMMARY = re.compile(r"(grand |sub ?)?(totals?|sum|summe|gesamt|mean|average):?")
_RULE = r"^\s*[-=_]{3,}\s*$"


def rectangular(rows: Sequence[Row], layout: Layout) -> list[pa.ChunkedArray]:
    """Return the columns of rows that may be ragged. `rows` are all of the file's."""
    body, comments = [], []
    for number, row in enumerate(rows[layout.start :], layout.start + 1):
        if len(row) >= max(layout.width, 2) or not is_blank(row) or _is_missing(row, layout):
            body.append((number, row))
        elif "".join(row).strip():
            comments.append(row)
    if comments:
        warn_left_out(f"{len(comments):,} of the lines", comments[0], "comments or rules")
    while body and len(body[-1][1]) < layout.width and balance(body[-1][1]) < 0:
        warn_left_out("the last row", body.pop()[1], "a note")
    for number, row in body:
        if len(row) < layout.width or any(cell.strip() for cell in row[layout.width :]):
            raise DataError(
                f"Row {number} of the file has {len(row)} cells, and the others have {layout.width}"
                ". Correct it, or if the separator was mistaken, give --separator."
            )
    return [
        pa.chunked_array([[row[j] for _, row in body]], pa.string()) for j in range(layout.width)
    ]


def _is_missing(row: Row, layout: Layout) -> bool:
    return len(row) == layout.width and normalize(row[0]) in MISSING_VALUES


def columns_of(body: list[pa.ChunkedArray], layout: Layout) -> list[RawColumn]:
    """Name the columns. An empty row among the data keeps its place."""
    header = layout.header or [""] * layout.width
    rules = _rows_where(body, lambda _, text: pc.match_substring_regex(text, _RULE))
    others = {"are only dashes": rules}
    # A row of data may equal a short header of numbers by chance.
    if any(header) and (len(header) >= 10 or not all(map(is_number, filter(None, header)))):
        others["repeat the header"] = _rows_where(
            body, lambda j, text: pc.equal(pc.utf8_trim_whitespace(text), header[j])
        )
    for why, found in others.items():
        if len(found):
            warn(f"Left out the rows that {why}: {len(found):,}, from data row {found[0] + 1}.")
    if len(dropped := np.concatenate(list(others.values()))):
        kept = np.delete(np.arange(len(body[0])), dropped)
        body = [text.take(kept) for text in body]
    empty = set(_rows_where(body, lambda _, text: pc.equal(pc.utf8_trim_whitespace(text), "")))
    count = len(body[0])
    while count:
        if count - 1 not in empty:
            row = [text[count - 1].as_py() for text in body]
            if count <= 2 or not (kind := _footer(row, body, count - 1, layout)):
                break
            warn_left_out("the last row", row, kind)
        count -= 1
    if not count:
        raise DataError("The table has a header and no rows. Check that the right file was given.")
    return [
        RawColumn(name or str(j), text[:count], named=bool(name))
        for j, (name, text) in enumerate(zip(header, body, strict=True))
    ]


def _rows_where(body: list[pa.ChunkedArray], test: Callable) -> np.ndarray:
    """Find the rows in which every cell passes a test, looking only at those still in question."""
    rows = np.flatnonzero(test(0, body[0]).to_numpy())
    for j in range(1, len(body)):
        if not len(rows):
            break
        rows = rows[test(j, body[j].take(rows)).to_numpy()]
    return rows


def _footer(row: Row, body: list[pa.ChunkedArray], index: int, layout: Layout) -> str | None:
    filled = [j for j, cell in enumerate(row) if cell.strip()]
    label, above = row[filled[0]], body[filled[0]][:index]
    if is_number(label) or normalize(label) in MISSING_VALUES:
        return None
    if pc.any(pc.equal(above, label)).as_py():  # It is a value of its column, like any other.
        return None
    if _SUMMARY.fullmatch(normalize(label)):
        return "a summary"
    spaced = " " in label.strip() and not pc.all(pc.match_substring(above[:5], " ")).as_py()
    alone = len(filled) == 1 and len(layout.numeric) > 1
    return "a note" if alone and (spaced or filled[0] in layout.numeric) else None
