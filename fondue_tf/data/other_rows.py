"""Telling which rows under a header hold units, totals or a note, each by its own cells alone."""

import hashlib
from collections.abc import Mapping

import numpy as np
import pyarrow.compute as pc

from fondue_tf.data.column_spec import TableColumn
from fondue_tf.data.grid import Grid, GridColumn
from fondue_tf.data.number_format import Parsed
from fondue_tf.data.table_spec import TableSpec

_TOTAL = "(sub[ -]?)?(totals?|summe|gesamt|ergebnis)"
# Patterns for a whole cell. They are saved in models, and must suit both RE2 and Python.
TOTAL_LABEL = rf"(?i)^\s*(grand )?({_TOTAL}|sum):?\s*$"
MEAN_LABEL = r"(?i)^\s*(mean|average):?\s*$"
TOTAL_LAST = rf"(?i)(^|\s){_TOTAL}:?\s*$"  # as in "North Total"
TOTAL_FIRST = r"^\s*(?i:(sub[ -]?)?total)\s"  # As in "Total North", but also some firms' names.

_SENTENCE = r":|\S\s+\S+\s+\S"  # A note has a colon, or three words.
_DIGEST_COLUMNS = 8


def find_other_rows(
    spec: TableSpec,
    grid: Grid,
    cells: Mapping[str, GridColumn],
    numbers: Mapping[str, Parsed],
    categories: Mapping[str, TableColumn],
) -> np.ndarray:
    """Mark the rows that hold no data. The mappings are keyed by the spec's column names."""
    is_other = np.zeros(len(grid), bool)
    for rows in grid.other_rows.values():
        is_other[rows] = True
    for column in spec.columns:
        if column.total_label and column.name in cells:
            is_other |= matches(cells[column.name], column.total_label)
    has_text = _has_lone_sentence(grid)
    for name, parsed in numbers.items():
        if parsed.is_word is not None and not spec[name].is_included:
            is_label = matches(cells[name], TOTAL_LABEL) | matches(cells[name], MEAN_LABEL)
            is_other |= parsed.is_word & is_label
            has_text |= parsed.is_word
    # Text where numbers belong, in a row that has no value at all, gives units or is a note.
    rows = np.flatnonzero(has_text)
    for parsed in numbers.values():
        rows = rows[np.isnan(parsed.numbers[rows])]
    for name, category in categories.items():
        rows = rows[~(category.numbers[rows] < len(spec[name].levels))]
    is_other[rows] = True
    if spec.other_rows:
        is_other |= np.isin(digests(grid), spec.other_rows)
    return is_other


def matches(column: GridColumn, pattern: str) -> np.ndarray:
    """Mark the cells of text that match a pattern."""
    if column.text is None:
        return np.zeros(len(column), bool)
    return pc.match_substring_regex(column.text, pattern).to_numpy()


def digests(grid: Grid) -> list[str]:
    """Return a hash of each row's first cells, to recognise the row without storing it."""
    first = (pc.utf8_trim_whitespace(column.cells) for column in grid.columns[:_DIGEST_COLUMNS])
    rows = pc.binary_join_element_wise(*first, "\x1f").to_pylist()
    return [hashlib.blake2b(row.encode(), digest_size=8).hexdigest() for row in rows]


def _has_lone_sentence(grid: Grid) -> np.ndarray:
    """Mark the rows of a file that have a sentence in their first cell, and nothing else."""
    is_lone = np.zeros(len(grid), bool)
    if grid.dialect is None or len(grid.columns) < 3:
        return is_lone
    rows = np.flatnonzero(pc.equal(grid.columns[1].cells, "").to_numpy())
    for column in grid.columns[2:]:
        if len(rows):
            rows = rows[pc.equal(column.cells.take(rows), "").to_numpy()]
    if len(rows):
        is_lone[rows] = matches(grid.columns[0].take(rows), _SENTENCE)
    return is_lone
