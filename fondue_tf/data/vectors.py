"""Columns in which each cell is a list of numbers, such as an embedding."""

import numpy as np
import pyarrow.compute as pc

from fondue_tf.data.grid import GridColumn
from fondue_tf.data.numbers import plain_numbers
from fondue_tf.data.strings import MISSING_VALUES

_LIST = r"(?s)^\s*\[.*\]\s*$"
_GLANCE = 200  # A column is checked in full only if one of this many first rows holds a list.


def element_name(vector: str, place: int) -> str:
    """Return the name of one element's column."""
    return f"{vector}[{place}]"


def elements(column: GridColumn, vectors: np.ndarray) -> list[GridColumn]:
    """Return a column for each element of a column's vectors."""
    return [
        GridColumn(element_name(column.name, place), numbers=numbers, vector=column.name)
        for place, numbers in enumerate(np.ascontiguousarray(vectors.T))
    ]


def may_hold_vectors(column: GridColumn) -> bool:
    """Tell quickly whether `vectors_in` is worth asking."""
    if column.vectors is not None:
        return True
    if column.text is None or column.numbers is not None or column.is_categorical:
        return False
    return bool(pc.any(pc.starts_with(column.text[:_GLANCE], "[")).as_py())


def vectors_in(column: GridColumn) -> np.ndarray | None:
    """Return a column's lists as the rows of a matrix, or None unless all are of one length.

    A missing list is a row of NaN. If all are missing, the matrix has no columns.
    """
    if column.vectors is not None:
        return column.vectors
    is_list = pc.match_substring_regex(column.cells, _LIST).to_numpy()
    rest = pc.unique(column.cells.filter(~is_list)).to_pylist()
    if any(cell.strip().lower() not in MISSING_VALUES for cell in rest):
        return None
    if not is_list.any():
        return np.empty((len(column), 0))
    inside = pc.utf8_trim(column.cells.filter(is_list), "[] \t\r\n")
    lists = pc.split_pattern_regex(inside, r"\s*[,;]\s*|\s+")
    lengths = pc.unique(pc.list_value_length(lists)).to_pylist()
    numbers = plain_numbers(pc.list_flatten(lists), frozenset()) if len(lengths) == 1 else None
    if numbers is None:
        return None
    vectors = np.full((len(column), lengths[0]), np.nan)
    vectors[is_list] = numbers.reshape(-1, lengths[0])
    return vectors
