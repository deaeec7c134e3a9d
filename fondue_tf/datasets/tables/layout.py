"""Finding the table in a grid of cells: under titles and headers, above totals and notes."""

import collections
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fondue_tf.datasets.strings import normalize
from fondue_tf.datasets.tables.cells import MISSING_VALUES, Column, is_number
from fondue_tf.errors import DataError, warn
from fondue_tf.records import limits

Row: TypeAlias = Sequence[str]

HEAD_ROWS = 100  # how many rows `find_layout` needs
_RULE = r"^[\s\-=_]*$"
_SUMMARY = re.compile(r"(grand |sub ?)?(totals?|sum|summe|gesamt|mean|average):?")
_MOST_COLUMNS = 200  # enough to tell a header from data


class Layout(NamedTuple):
    """Where a table lies.

    Attributes:
        start: The index of the first row of data.
        width: The cells in a row of data.
        header: A name for each column, or None.
        numeric: Some columns that hold numbers.
    """

    start: int
    width: int
    header: Row | None
    numeric: list[int]

    @property
    def notes(self) -> tuple[str, ...]:
        """What a user should hear of it."""
        notes = [] if self.header else ["no header"]
        if self.start > (1 if self.header else 0):
            notes.append(f"data from row {self.start + 1}")
        return tuple(notes)


def is_blank(row: Row) -> bool:
    """Whether a row is empty, a rule, or a comment."""
    comment = (
        len(row) == 1
        and row[0].lstrip().startswith("#")
        and normalize(row[0]) not in MISSING_VALUES
    )
    return comment or all(re.match(_RULE, cell) for cell in row)


def find_layout(head: Sequence[Row], header_row: int | None) -> Layout:
    """Find the header and the data from the first rows. `header_row` counts from 1; 0 is none."""
    rows = {number: row for number, row in enumerate(head) if not is_blank(row)}
    if not rows:
        raise DataError("The table is empty. Check that the right file was given.")
    lower = list(rows.values())[len(rows) // 2 :]
    width = collections.Counter(map(len, lower)).most_common(1)[0][0]
    limits.check_limit(width, limits.MAX_FEATURES, "columns", "Select fewer.")
    lower = [row for row in lower if len(row) == width]
    filled = (j for j in range(width) if any(row[j].strip() for row in lower))
    used = list(itertools.islice(filled, _MOST_COLUMNS))
    numeric = [j for j in used if _balance([row[j] for row in lower]) > 0]

    def cells(number: int, columns: list[int]) -> list[str]:
        return [rows[number][j] for j in columns if j < len(rows[number])]

    def is_data(number: int) -> bool:
        return len(rows[number]) == width and _balance(cells(number, numeric)) > 0

    def is_full(number: int) -> bool:
        return sum(bool(cell.strip()) for cell in cells(number, used)) > len(used) / 2

    numbers = list(rows)
    if header_row is not None:
        if header_row and header_row - 1 not in rows:
            raise DataError(
                f"--header_row={header_row} names an empty row, or one past {HEAD_ROWS}."
            )
        header, start = (header_row - 1 if header_row else None), header_row
    else:
        # Data starts where full rows of numbers follow one another. A line such as "Version, 3"
        # above the header doesn't.
        runs = (
            n for i, n in enumerate(numbers) if is_full(n) and all(map(is_data, numbers[i : i + 3]))
        )
        first = next(runs, next(filter(is_data, numbers), None))
        if first is None:  # no numbers at all
            header = next(filter(is_full, numbers), numbers[0])
            start = header + 1
        else:
            above = [n for n in numbers if n < first]
            titles = [n for n in above if is_full(n) and _balance(cells(n, numeric)) < 0]
            if titles:  # Of names, units and groups, the names are the most varied.
                header = max(titles, key=lambda n: len({c.strip() for c in rows[n]} - {""}))
                words = [n for n in above if not any(map(is_number, cells(n, numeric)))]
                units = [n for n in words if _balance(cells(n, numeric)) < 0]
                start = max(titles + units) + 1
            elif _are_numbered_names(
                cells(first, numeric), [[r[j] for j in numeric] for r in lower]
            ):
                header, start = first, first + 1
            else:
                header, start = None, next(filter(is_data, numbers))
                if above and 1 < len(rows[above[-1]]) == width / 2:
                    raise DataError(
                        f"Row {above[-1] + 1} has half as many cells as the rows below, as if "
                        "commas were both separator and decimal mark. Save the file with "
                        "semicolons, or remove that row if it is a title."
                    )
    return Layout(start, width, None if header is None else _aligned(rows[header], lower), numeric)


def _balance(cells: Sequence[str]) -> int:
    """The numbers among some cells, less the text."""
    return sum(
        1 if is_number(cell) else -1 for cell in cells if normalize(cell) not in MISSING_VALUES
    )


def _are_numbered_names(first: Row, others: Sequence[Row]) -> bool:
    """Whether a row of numbers is a header: pandas's 0, 1, 2, or years, or wavelengths."""

    def steps(row: Row) -> np.ndarray:
        try:
            return np.diff([float(cell.replace(",", ".")) for cell in row])
        except ValueError:
            return np.array([np.nan])

    def is_ordered(row: Row) -> bool:
        return bool((steps(row) > 0).all() or (steps(row) < 0).all())

    def counts(row: Row) -> bool:
        return all(cell.strip().isdecimal() for cell in row) and bool((steps(row) == 1).all())

    if first and not is_number(first[0]):  # the cell above an index
        first, others = first[1:], [row[1:] for row in others]
    if len(first) < 2:
        return False
    if all(cell.strip()[-1:].isalpha() for cell in first):  # such as 400nm
        return not any(cell.strip()[-1:].isalpha() and is_number(cell) for cell in others[-1])
    whole = all(cell.strip().isdecimal() for row in others for cell in row)
    if counts(first) and (len(first) >= 5 or not whole):
        return not any(map(counts, others))
    return len(first) >= 10 and is_ordered(first) and not any(map(is_ordered, others))


def _aligned(header: Row, body: Sequence[Row]) -> Row:
    names = [" ".join(name.split()) for name in header]
    names[0] = names[0].removeprefix("# ")  # as NumPy writes a header
    width = len(body[0])
    if names[0] == "#" and len(names) > width:
        names = names[1:]
    if len(names) == width - 1 and any(row[-1].strip() for row in body):
        names = ["", *names]  # R leaves out the cell above its row names.
    if any(names[width:]):
        raise DataError(
            f"The header has {len(names)} names, and the rows have {width} cells. Check the file, "
            "or give --separator or --header_row."
        )
    return (names + [""] * width)[:width]


def rectangular(rows: Sequence[Row], layout: Layout) -> list[pa.ChunkedArray]:
    """The columns of rows that may be ragged. `rows` are all of the file's, from its first."""
    body = [(n, row) for n, row in enumerate(rows, 1) if n > layout.start and not is_blank(row)]
    while body and len(body[-1][1]) < layout.width and _balance(body[-1][1]) < 0:
        _left_out(body.pop()[1], "a note")
    for number, row in body:
        if len(row) < layout.width or any(cell.strip() for cell in row[layout.width :]):
            raise DataError(
                f"Row {number} of the file has {len(row)} cells, and the others have {layout.width}"
                ". Correct it, or if the separator was mistaken, give --separator."
            )
    return [
        pa.chunked_array([[row[j] for _, row in body]], pa.string()) for j in range(layout.width)
    ]


def columns_of(body: list[pa.ChunkedArray], layout: Layout) -> list[Column]:
    """Name the columns, without the rows that aren't data. Some may be numbers already."""
    header = layout.header or [""] * layout.width
    filler = np.arange(len(body[0]))
    for text, name in zip(body, header, strict=True):  # empty rows, rules, and the header again
        if not len(filler):
            break
        cells = text if len(filler) == len(text) else text.take(filler)
        if cells.type != pa.string():
            filler = filler[cells.is_null().to_numpy()]
            continue
        again = pc.equal(pc.utf8_trim_whitespace(cells), name if not is_number(name) else "")
        filler = filler[pc.or_(pc.match_substring_regex(cells, _RULE), again).to_numpy()]
    if len(filler):
        body = [text.take(np.delete(np.arange(len(text)), filler)) for text in body]
    count = len(body[0])
    while count > 2 and (kind := _footer(body, count - 1, layout)):
        count -= 1
        _left_out(_row(body, count), kind)
    if not count:
        raise DataError("The table has a header and no rows. Check that the right file was given.")
    return [
        Column(name or str(j), text[:count], named=bool(name))
        if text.type == pa.string()
        else Column(name or str(j), numbers=text[:count].to_numpy(), named=bool(name))
        for j, (name, text) in enumerate(zip(header, body, strict=True))
    ]


def _row(body: list[pa.ChunkedArray], index: int) -> Row:
    return [str(text[index].as_py()) if text[index].is_valid else "" for text in body]


def _footer(body: list[pa.ChunkedArray], index: int, layout: Layout) -> str | None:
    row = _row(body, index)
    filled = [j for j, cell in enumerate(row) if cell.strip()]
    if not filled or is_number(row[filled[0]]) or normalize(row[filled[0]]) in MISSING_VALUES:
        return None
    label = row[filled[0]]
    if _SUMMARY.fullmatch(normalize(label)):  # unless it is a value of its column, like any other
        return None if pc.any(pc.equal(body[filled[0]][:index], label)).as_py() else "a summary"
    alone = len(filled) == 1 and len(layout.numeric) > 1
    return "a note" if alone and (" " in label.strip() or filled[0] in layout.numeric) else None


def _left_out(row: Row, kind: str) -> None:
    label = next(cell for cell in row if cell.strip())
    warn(f"Left out the last row, {label[:60]!r}, as {kind}.")
