"""Making a grid of the rows under a header. Those that can't be data stay in it, and are marked."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fondue_tf.data.grid import Grid, GridColumn, as_text
from fondue_tf.data.numbers import is_number
from fondue_tf.data.strings import MISSING_VALUES, normalize
from fondue_tf.errors import DataError
from fondue_tf.readers.tables.layout import Layout, Row, balance, is_blank

# What the rows in `Grid.other_rows` are.
LEAD = "part of the header"
COMMENTS = "comments or rules"
NOTES = "notes"
DASHES = "are only dashes"
HEADERS = "repeat the header"

_RULE = r"^\s*[-=_]{3,}\s*$"
# Repeats of an all-numeric header are looked for only if it has this many columns. A data row could
# equal a shorter one by chance.
_SURE_HEADER = 10


class Body(NamedTuple):
    """The columns of the rows from a layout's start, and those of the rows that aren't data."""

    columns: list[pa.ChunkedArray]
    other_rows: Mapping[str, np.ndarray] = {}


def rectangular(rows: Sequence[Row], layout: Layout) -> Body:
    """Return the columns of rows that may be ragged. `rows` are all of the file's."""
    body: list[tuple[int, Row]] = []
    comments = set()
    for number, row in enumerate(rows[layout.start :], layout.start + 1):
        if len(row) < max(layout.width, 2) and is_blank(row) and not _is_missing(row, layout):
            if not "".join(row).strip():
                continue
            comments.add(len(body))
        body.append((number, row))
    # After the last full row, any short row of words is a note. Before it, only a single cell that
    # holds a sentence is.
    last = max((at for at, (_, row) in enumerate(body) if _is_whole(row, layout)), default=-1)
    notes = []
    for place, (number, row) in enumerate(body):
        if place in comments or (
            len(row) >= layout.width and not "".join(row[layout.width :]).strip()
        ):
            continue
        if len(row) > layout.width or balance(row) >= 0 or not (place > last or _is_sentence(row)):
            raise DataError(
                f"Row {number} of the file has {len(row)} cells, and the others have {layout.width}"
                ". Correct it, or if the separator was mistaken, give --separator."
            )
        notes.append(place)
    columns = columns_of([row for _, row in body], layout.width)
    return Body(columns, {COMMENTS: np.array(sorted(comments), int), NOTES: np.array(notes, int)})


def as_grid(body: Body, layout: Layout, name: str, notes: tuple[str, ...]) -> Grid:
    """Build the grid: name the columns, and put any rows of units back above the data."""
    header = layout.header or [""] * layout.width
    texts, lead = body.columns, len(layout.lead)
    if not len(texts[0]):
        raise DataError("The table has a header and no rows. Check that the right file was given.")
    others = dict(body.other_rows)
    others[DASHES] = rows_where(texts, lambda _, text: pc.match_substring_regex(text, _RULE))
    if any(header) and (
        len(header) >= _SURE_HEADER or not all(map(is_number, filter(None, header)))
    ):
        others[HEADERS] = rows_where(
            texts, lambda j, text: pc.equal(pc.utf8_trim_whitespace(text), header[j])
        )
    others = {why: rows + lead for why, rows in others.items()} | {LEAD: np.arange(lead)}
    if lead:
        pairs = zip(columns_of(layout.lead, layout.width), texts, strict=True)
        texts = [pa.chunked_array([*above.chunks, *text.chunks]) for above, text in pairs]
    columns = [
        GridColumn(title or str(place), text, header=title)
        for place, (title, text) in enumerate(zip(header, texts, strict=True))
    ]
    return Grid(columns, name, notes=notes, dialect=layout.dialect, other_rows=others)


def rows_where(texts: Sequence[pa.ChunkedArray], test: Callable) -> np.ndarray:
    """Find the rows in which every cell passes a test, looking only at those still in question."""
    rows = np.flatnonzero(test(0, texts[0]).to_numpy())
    for place in range(1, len(texts)):
        if not len(rows):
            break
        rows = rows[test(place, texts[place].take(rows)).to_numpy()]
    return rows


def columns_of(rows: Sequence[Row], width: int) -> list[pa.ChunkedArray]:
    """Return the columns of some rows. A short row gets empty cells."""
    whole = [row if len(row) >= width else [*row, *[""] * (width - len(row))] for row in rows]
    return [as_text([row[place] for row in whole]) for place in range(width)]


def _is_missing(row: Row, layout: Layout) -> bool:
    return len(row) == layout.width and normalize(row[0]) in MISSING_VALUES


def _is_whole(row: Row, layout: Layout) -> bool:
    return len(row) >= layout.width and not is_blank(row)


def _is_sentence(row: Row) -> bool:
    return len(row) == 1 and " " in row[0].strip()
