"""Where a table lies in a text file or a sheet."""

import collections
import re
from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeAlias

from fondue_tf.data.dialect import Dialect
from fondue_tf.data.grid import Grid
from fondue_tf.data.numbers import is_limit, is_number
from fondue_tf.data.strings import MISSING_VALUES, normalize
from fondue_tf.errors import DataError
from fondue_tf.records import limits

Row: TypeAlias = Sequence[str]

HEAD_ROWS = 100  # the first rows of a file, in which its layout is found


class Layout(NamedTuple):
    """The place of a table's header and data.

    Attributes:
        separator: What separates the cells of a text file, or None for a sheet.
        start: The index of the first row of data.
        width: The cells in a row of data.
        header: A name for each column, or None.
        numeric: Some columns that hold numbers.
        lead: The rows between the header and the data, such as one of units.
        has_short_header: Whether the header had no cell above the first column.
    """

    separator: str | None
    start: int
    width: int
    header: Row | None
    numeric: list[int]
    lead: Sequence[Row] = ()
    has_short_header: bool = False

    @property
    def dialect(self) -> Dialect:
        """The part of the layout that is saved with a model."""
        return Dialect(self.separator, bool(self.header), self.start, self.has_short_header)

    @property
    def notes(self) -> tuple[str, ...]:
        """Notes for the user on anything unusual in the layout."""
        notes = [] if self.header else ["no header"]
        if self.start > (1 if self.header else 0):
            notes.append(f"data from row {self.start + 1}")
        return tuple(notes)


class CellFile(Protocol):
    """A text file or a sheet, which becomes a grid once its layout is known.

    Attributes:
        separators: Those that the file may have, the likeliest first. A sheet has only None.
    """

    separators: Sequence[str | None]

    def head(self, separator: str | None) -> list[Row]:
        """Return the first rows."""

    def glance(self, separator: str | None) -> list[Row]:
        """Return some of the first rows that aren't blank, even if the separator doesn't suit."""

    def grid(self, layout: Layout) -> Grid:
        """Return every row under the header."""


def is_blank(row: Row) -> bool:
    """Tell whether a row is empty, a line of dashes or the like, or a comment."""
    if len(row) == 1 and row[0].lstrip().startswith("#"):
        return normalize(row[0]) not in MISSING_VALUES
    return all(re.fullmatch(r"[\s\-=_]*", cell) for cell in row)


def balance(cells: Row) -> int:
    """Count the numbers among some cells, less the words.

    A cell such as <5 counts as neither, since it may be a measurement or the name of a band.
    """
    telling = (c for c in cells if normalize(c) not in MISSING_VALUES and not is_limit(c))
    return sum(1 if is_number(cell) else -1 for cell in telling)


def filled_rows(head: Sequence[Row]) -> dict[int, Row]:
    """Return the rows that aren't blank, by their index. Refuse a file that has none."""
    rows = {number: row for number, row in enumerate(head) if not is_blank(row)}
    if not rows:
        raise DataError("The table is empty. Check that the right file was given.")
    return rows


def usual_width(rows: Sequence[Row]) -> int:
    """Return the number of cells that most of some rows have."""
    width = collections.Counter(map(len, rows)).most_common(1)[0][0]
    limits.check_limit(width, limits.MAX_FEATURES, "columns", "Select fewer.")
    return width


def given_header(rows: dict[int, Row], header_row: int) -> int | None:
    """Return the index of the header that `--header_row` names. That counts from 1; 0 is none."""
    if header_row and header_row - 1 not in rows:
        raise DataError(f"--header_row={header_row} names an empty row, or one past {HEAD_ROWS}.")
    return header_row - 1 if header_row else None


def tidy_names(header: Row) -> list[str]:
    """Return a header's cells without stray spaces, or the # with which NumPy begins one."""
    names = [" ".join(name.split()) for name in header]
    names[0] = names[0].removeprefix("# ")
    return names


def aligned(names: list[str], width: int, is_short: bool) -> Row:
    """Return a name for each column. `is_short` means that the first has none, as R writes it."""
    if names[0] == "#" and len(names) > width:
        names = names[1:]
    if is_short:
        names = ["", *names]
    if any(names[width:]):
        raise DataError(
            f"The header has {len(names)} names, and the rows have {width} cells. Check the file, "
            "or give --separator or --header_row."
        )
    return (names + [""] * width)[:width]
