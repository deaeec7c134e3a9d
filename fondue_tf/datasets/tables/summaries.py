"""Recognising numbers that sum up other rows, and so are no samples."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow.compute as pc

from fondue_tf.datasets.tables.features import Feature
from fondue_tf.datasets.tables.parsing import RawColumn
from fondue_tf.errors import DataError, warn

_TOTAL = r"(?i)(^|\s)(sub[ -]?)?(totals?|summe|ergebnis):?\s*$"
_TOTAL_FIRST = r"^\s*(sub[ -]?)?total\s"  # Some firms' names begin so too.
_LABEL_COLUMNS = 3
_GLANCE = 8  # columns


def total_rows(
    columns: list[RawColumn], features: list[Feature], included: Collection[str]
) -> np.ndarray:
    """Return the rows of totals: those labelled so, and the last, if they add up the rows above.

    Rare labels that add up nothing are refused, since they may be totals of other rows.
    """
    numbers = [feature.values for feature in features if not feature.levels][:_GLANCE]
    count, found = columns[0].size, np.empty(0, int)
    for column in columns[:_LABEL_COLUMNS]:
        if column.text is None or column.name in included or not numbers:
            continue
        rows = np.flatnonzero(pc.match_substring_regex(column.text, f"{_TOTAL}|{_TOTAL_FIRST}"))
        if len(rows) and any(_adds_up(values, rows) for values in numbers):
            found = rows
            break
        if 0 < len(rows) <= count / 4 and re.search(_TOTAL, column.text[rows[0]].as_py()):
            raise DataError(
                f"Column {column.name!r} has {column.text[rows[0]].as_py()!r} in data row "
                f"{rows[0] + 1}. If such rows are totals, remove them. If they are samples, pass "
                f"--include={column.name}."
            )
    last = np.array([count - 1])
    if not len(found) and count > 10 and sum(_adds_up(x, last) for x in numbers) > len(numbers) / 2:
        found = last
    if len(found):
        warn(f"Left out the rows that add up others: {len(found):,}, from data row {found[0] + 1}.")
    return found


def _adds_up(values: np.ndarray, rows: np.ndarray) -> bool:
    """Tell whether most of some rows hold the sum of those since the one before, up to rounding."""
    values = np.where(np.isfinite(values), values, 0)
    sums = np.add.reduceat(values[: rows[-1] + 1], [0, *rows[:-1] + 1]) - values[rows]
    return bool(np.mean(np.abs(sums - values[rows]) < 1e-3 * np.abs(sums)) > 0.5)


def refuse_square(features: list[Feature], name: str) -> None:
    """Refuse a symmetric matrix, or one triangle of it. Its rows' names may come first."""
    size = len(features[0].values)
    square = [f.values for f in features[-size:] if not f.levels]
    if size < 3 or len(square) < size or len(features) > size + 2:
        return
    matrix = np.array(square)
    has_pair = ~(np.isnan(matrix) & np.isnan(matrix.T)) | np.eye(size, dtype=bool)
    if has_pair.all() and (np.isclose(matrix, matrix.T) | np.isnan(matrix + matrix.T)).all():
        raise DataError(
            f"{name} is a symmetric matrix, as of correlations or distances. Give the table that "
            "it was computed from, with one row for each sample."
        )
