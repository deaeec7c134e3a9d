"""Finding the rows of a training table that are no samples: totals, means and notes."""

import dataclasses
import re
from collections.abc import Collection

import numpy as np
import pyarrow.compute as pc

from fondue_tf.data import other_rows
from fondue_tf.data.grid import Grid
from fondue_tf.data.names import Names, flag
from fondue_tf.data.numbers import is_number
from fondue_tf.data.other_rows import MEAN_LABEL, TOTAL_FIRST, TOTAL_LABEL, TOTAL_LAST
from fondue_tf.data.strings import MISSING_VALUES, normalize
from fondue_tf.data.table_spec import TableSpec
from fondue_tf.detection.candidate import Candidate
from fondue_tf.detection.header import warn_left_out
from fondue_tf.errors import DataError, warn
from fondue_tf.readers.tables import rows as marked
from fondue_tf.readers.tables.layout import balance
from fondue_tf.records import limits

_LABEL_COLUMNS = 3  # The label of a total stands in one of the first so many columns.
_GLANCE = 8  # the columns of numbers in which sums are checked
_RARE = 1 / 4  # At most this share of the rows can be totals.
# With no more rows than this, the last could equal the sum of the others by chance.
_FEWEST_SUMMED = 10
_ROUNDING = 1e-3  # The relative error that rounding may leave in a total.
_EXAMPLES = 5  # How many rows are sampled to see what the cells above a footer look like.
_MOST_DIGESTS = 1_000


def rows_of_data(grid: Grid, included: Collection[str] = ()) -> np.ndarray:
    """Return the rows of a file less its units, comments and footer, and say what is left out.

    No cell of an `included` column is the label of a footer.
    """
    if grid.dialect is None:
        return np.arange(len(grid))
    others = {why: rows for why, rows in grid.other_rows.items() if len(rows)}
    if (comments := others.get(marked.COMMENTS)) is not None:
        where = f"{len(comments):,} of the lines"
        warn_left_out(where, grid.row(comments[0]), marked.COMMENTS)
    for row in others.get(marked.NOTES, ()):
        warn_left_out("a row", grid.row(row), "a note")
    lead = len(others.get(marked.LEAD, ()))
    for why in (marked.DASHES, marked.HEADERS):
        if (rows := others.get(why)) is not None:
            first = rows[0] - lead + 1
            warn(f"Left out the rows that {why}: {len(rows):,}, from data row {first}.")
    kept = np.delete(np.arange(len(grid)), np.concatenate([np.empty(0, int), *others.values()]))
    count = len(kept)
    while count:
        cells = grid.row(kept[count - 1])
        if "".join(cells).strip():
            if count <= 2 or not (kind := _footer(grid, cells, kept[: count - 1], included)):
                break
            warn_left_out("the last row", cells, kind)
        count -= 1
    if not count:
        raise DataError("The table has a header and no rows. Check that the right file was given.")
    return kept[:count]


def _footer(
    grid: Grid, cells: list[str], above: np.ndarray, included: Collection[str]
) -> str | None:
    """Say what a table's last row is, if it isn't data."""
    filled = [place for place, cell in enumerate(cells) if cell.strip()]
    label = cells[filled[0]]
    if is_number(label) or normalize(label) in MISSING_VALUES:
        return None
    if Names(included).get(grid.columns[filled[0]].name):
        return None
    is_summary = re.match(TOTAL_LABEL, label) or re.match(MEAN_LABEL, label)
    if not is_summary and len(filled) > 1:
        return None
    column = grid.columns[filled[0]].cells.take(above)
    if pc.any(pc.equal(column, label)).as_py():  # It is a value of its column, like any other.
        return None
    if is_summary:
        return "a summary"
    examples = zip(*map(grid.row, above[-_EXAMPLES:]), strict=True)
    numeric = [place for place, each in enumerate(examples) if balance(each) > 0]
    has_spaces = pc.all(pc.match_substring(column[:_EXAMPLES], " ")).as_py()
    is_sentence = " " in label.strip() and not has_spaces
    return "a note" if len(numeric) > 1 and (is_sentence or filled[0] in numeric) else None


def total_rows(grid: Grid, inputs: list[Candidate], included: Collection[str]) -> np.ndarray:
    """Return the rows of totals: those labelled so, and the last, if they add up the rows above.

    If a label such as "Total" occurs in a few rows that don't add up, the table is refused, since
    they may total some other set of rows. A label that occurs just once, mid-table, is taken for a
    name, like that of the firm Total.
    """
    numbers = [each.values for each in inputs if not each.levels][:_GLANCE]
    count = len(grid)
    found = np.empty(0, int)
    for column in grid.columns[:_LABEL_COLUMNS]:
        if column.name in included or not numbers or column.plain() is not None:
            continue
        is_last = other_rows.matches(column, TOTAL_LAST)
        rows = np.flatnonzero(is_last | other_rows.matches(column, TOTAL_FIRST))
        if len(rows) and any(_adds_up(values, rows) for values in numbers):
            found = rows
            break
        is_modelled = any(each.cells is column for each in inputs)
        if is_modelled and 1 < is_last.sum() <= _RARE * count and is_last[rows[0]]:
            is_category = len(column.distinct.cells) <= limits.MAX_CATEGORIES
            raise DataError(
                f"Column {column.name!r} has {column.cells[rows[0]].as_py()!r} in data row "
                f"{rows[0] + 1}. If such rows are totals, remove them. If they are samples, pass "
                f"{flag('include' if is_category else 'exclude', column.name)}."
            )
    last = np.array([count - 1])
    if not len(found) and count > _FEWEST_SUMMED:
        is_sum = sum(_adds_up(values, last) for values in numbers) > len(numbers) / 2
        found = last if is_sum else found
    if len(found):
        warn(f"Left out the rows that add up others: {len(found):,}, from data row {found[0] + 1}.")
    return found


def _adds_up(values: np.ndarray, rows: np.ndarray) -> bool:
    """Tell whether most of `rows` equal the sum of the rows since the previous one of them."""
    values = np.where(np.isfinite(values), values, 0)
    sums = np.add.reduceat(values[: rows[-1] + 1], [0, *rows[:-1] + 1]) - values[rows]
    return bool(np.mean(np.abs(sums - values[rows]) < _ROUNDING * np.abs(sums)) > 0.5)


def remember(spec: TableSpec, kept: Grid, left_out: Grid) -> TableSpec:
    """Return a spec that recognises the left-out rows, and others like them, in new data."""
    changed = []
    is_known = np.zeros(len(left_out), bool)
    for column, others in zip(kept.columns[:_LABEL_COLUMNS], left_out.columns, strict=False):
        own = spec.get(column.name)
        if own is None or own.is_included or column.text is None:
            continue
        if own.role in ("input", "covariate") and not own.holds_words:
            continue  # In a numeric column, `find_other_rows` recognises such labels anyway.
        seen = (
            p for p in (MEAN_LABEL, TOTAL_LAST, TOTAL_FIRST) if other_rows.matches(others, p).any()
        )
        patterns = [p for p in (TOTAL_LABEL, *seen) if not other_rows.matches(column, p).any()]
        if label := "|".join(f"(?:{pattern})" for pattern in patterns):
            changed.append(dataclasses.replace(own, total_label=label))
            is_known |= other_rows.matches(others, label)
    for why, rows in left_out.other_rows.items():
        is_known[rows] |= why != marked.LEAD
    is_known[marked.rows_where([c.cells for c in left_out.columns], _is_empty)] = True
    unknown = set(other_rows.digests(left_out.take(np.flatnonzero(~is_known))))
    if unknown:
        unknown -= set(other_rows.digests(kept))
    digests = tuple(sorted(unknown)[:_MOST_DIGESTS])
    return dataclasses.replace(spec.with_columns(changed), other_rows=digests)


def _is_empty(_: int, text: object) -> object:
    return pc.equal(pc.utf8_trim_whitespace(text), "")
