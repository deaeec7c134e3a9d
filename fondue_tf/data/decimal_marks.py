"""What the cells of a table prove about its decimal mark."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fondue_tf.data.grid import GridColumn
from fondue_tf.data.numbers import AMBIGUOUS, WrittenNumber, scan
from fondue_tf.errors import DataError

# How many of a column's first rows are checked for evidence of the table's decimal mark.
SAMPLE = 2_000

_THOUSANDS = r"^\D*[1-9]\d{0,2}\.\d{3}\D*$"
# In a column that has both 870 and 1.250, the second probably means 1250. We suspect this when a
# number without a point is at least _LEAST_WHOLE, and _LEAST_RATIO times a number with one.
_LEAST_WHOLE = 100
_LEAST_RATIO = 10


class Mark(NamedTuple):
    """The decimal mark with which a column's ambiguous cells are read.

    Attributes:
        is_sure: Whether the mark is certain enough to read a cell such as 1,234 as thousands.
    """

    decimal: str = "."
    is_sure: bool = False


def has_comma(column: GridColumn) -> bool:
    """Tell whether one of a column's first cells of text has a comma."""
    text = column.untyped
    return text is not None and bool(pc.any(pc.match_substring(text[:SAMPLE], ",")).as_py())


def has_point(column: GridColumn, numbers: np.ndarray) -> bool:
    """Tell whether one of a column's numbers is text with a point in it."""
    text = column.untyped
    if text is None:
        return False
    is_early = _is_pointed(text[:SAMPLE], numbers[:SAMPLE]).any()
    return bool(is_early or _is_pointed(text, numbers).any())


def first_cells(column: GridColumn) -> list[str]:
    """Return the distinct ones among a column's first cells of text."""
    return [] if column.untyped is None else pc.unique(column.untyped[:SAMPLE]).to_pylist()


def proven_marks(numbers: Iterable[WrittenNumber | None]) -> set[str]:
    """Return the decimal marks that some numbers prove."""
    return {number.proven_mark for number in numbers if number and number.proven_mark}


def marks_of_first_cells(column: GridColumn) -> set[str]:
    """Return the decimal marks that a column's first cells prove."""
    return proven_marks(map(scan, first_cells(column)))


def check_points(columns: Iterable[tuple[GridColumn, np.ndarray]], separator: str) -> None:
    """Refuse a table whose points are probably thousands separators, not decimal marks.

    Each column comes with its numbers, for which the points were read as decimal marks.
    """
    doubted = None
    for column, numbers in columns:
        text = column.untyped
        if text is None:
            continue
        if _has_other_point(text[:SAMPLE], numbers[:SAMPLE]) or _has_other_point(text, numbers):
            return
        is_pointed = _is_pointed(text, numbers)
        if doubted or not is_pointed.any():
            continue
        sizes = np.abs(np.nan_to_num(numbers))
        largest_whole = sizes[~is_pointed].max(initial=0)
        is_gap = largest_whole >= max(_LEAST_WHOLE, _LEAST_RATIO * sizes[is_pointed].min())
        # Locales that put a point between thousands also separate cells with semicolons.
        if separator == ";" or is_gap:
            doubted = f"Column {column.name!r} has {text[int(is_pointed.argmax())].as_py()!r}"
    if doubted:
        raise DataError(f"{doubted}, {AMBIGUOUS}")


def _is_pointed(text: pa.ChunkedArray, numbers: np.ndarray) -> np.ndarray:
    return pc.match_substring(text, ".").to_numpy() & ~np.isnan(numbers)


def _has_other_point(text: pa.ChunkedArray, numbers: np.ndarray) -> bool:
    """Tell whether some number has a point that can't stand between thousands."""
    pointed = text.filter(_is_pointed(text, numbers))
    return bool(pc.any(pc.invert(pc.match_substring_regex(pointed, _THOUSANDS))).as_py())
