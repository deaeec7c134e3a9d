"""Recognising the columns that measure nothing, since one of them can ruin an estimate.

A column is set aside on two signs, such as its name and its values. On one strong sign, the table
is refused until the user decides.
"""

import re
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from fondue_tf.data.names import flag
from fondue_tf.data.numbers import CLOCKS
from fondue_tf.data.privacy import LEAST_ROWS
from fondue_tf.data.sampling import rank_scores, some
from fondue_tf.data.strings import normalize
from fondue_tf.detection import words
from fondue_tf.detection.candidate import Candidate
from fondue_tf.detection.numbers import SMALL_CATEGORY
from fondue_tf.errors import DataError
from fondue_tf.records import limits

ROW_NUMBERS = "row numbers"
IDS = "ids"
TIMESTAMPS = "timestamps"
CONSTANT = "constant"
EMPTY = "empty"
REPLICATES = "replicate weights"
_ROLES = {
    ROW_NUMBERS: "id",
    IDS: "id",
    TIMESTAMPS: "time",
    CONSTANT: "constant",
    REPLICATES: "weight",
}

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_MONTH_END = "(r?uary?|ch|il|[eiyt]|ust|t?ember|ober)?"  # "Market 1" is no date.
_DATE = re.compile(
    rf"\d{{4}}[-/.]\d\d?\b|\d\d?[-/.]\d\d?[-/.]\d{{2,4}}|\d\d?:\d\d(?!\d)|\d{{8}}t\d|\d+ days"
    r"|\d{4} ?q[1-4]$"
    rf"|(\w+,? )?(\d\d?[-. ]+{_MONTH}[a-z]*[-., ]+\d|{_MONTH}{_MONTH_END}[-. ]+\d)"
)
_EPOCHS = [(6e8 * unit, 4e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]  # 1989 to 2096
_NARROW = 1.5  # In a column of Unix times, the latest is at most this many times the earliest.
_PACKED_DATES = (19_000_101, 21_001_231)  # as in 20240131
# Spreadsheets count the days since 1900.
_SHEET_DAYS = (20_000, 60_000)  # 1954 to 2064
_RECENT_DAYS = (38_000, 50_000)  # 2004 to 2036
_DECADE = 4_000  # days
_ENOUGH_ROWS = 20  # With fewer rows, a pattern could be chance.
_FEWEST_COUNTED = 5  # The rows needed to recognise a counter whose name also suggests one.
# A counter that restarts or skips still steps by 1 in more than this share of its rows.
_MOSTLY = 0.7
_MOSTLY_DATES = 0.8  # Text is dates if more than this share of its distinct cells look like dates.
_EVEN = 1e-3  # Steps count as equal if they differ by at most this share, for rounding.
# Among n whole-number measurements in a range of r, about n² / 2r pairs are equal by chance. If n²
# / r exceeds this, ten ties are expected, so a column with none isn't a measurement.
_DENSE = 20
_ROWS_A_LEVEL = 5  # A category has at least this many rows for each level, on average.
_NEW_VALUES = 1 / 20  # In a category, at most this share of rows have a level that occurs once.
_MOST_WITH_TAIL = 60  # The most levels of a category that has a tail of rare ones.
_LONGEST_LEVEL = 50  # The longest mean length of levels, in characters. Longer is free text.
# A time of day is a timestamp if this share of its steps go forward. The rest may pass midnight.
_NEARLY_SORTED = 0.9
_LONG_NUMBER = 10_000
_MOST_COMPARED = 64  # The most other columns that a column is correlated with.
_RELATED = 0.3  # the correlation of ranks at which one column is said to depend on another
_SURE = 4.0  # Such a correlation must also exceed this many standard errors.
_SAME_ORDER = 0.9999  # Two columns that correlate above this are the same counter.
_GLANCE = 1_000  # The rows checked first, which usually saves checking them all.


class Verdict(NamedTuple):
    """What a column is if it measures nothing, in a word or two, and the evidence for that."""

    what: str
    reason: str

    @property
    def role(self) -> str:
        return _ROLES.get(self.what, "unused")


REPLICATE = Verdict(REPLICATES, "It is one of a survey's replicate weights.")


class Others:
    """The columns of a table, against which one of them is tested."""

    def __init__(self, columns: list[Candidate]) -> None:
        self._columns = [each for each in columns if not each.levels][:_MOST_COMPARED]

    def depend_on(self, column: Candidate) -> bool:
        """Tell whether another column rises or falls with this one, as with a measurement."""
        rows = some(len(column.values), _GLANCE)
        others = [each.values[rows] for each in self._columns if each is not column]
        if not others:
            return False
        scores = rank_scores(np.column_stack([column.values[rows], *others]))
        correlations = np.abs(scores[:, 0] @ scores[:, 1:]) / len(rows)
        # A column that counts the rows just as this one does is no evidence.
        strongest = correlations[correlations < _SAME_ORDER].max(initial=0)
        return bool(strongest > max(_RELATED, _SURE / np.sqrt(len(rows))))


def identify(column: Candidate, others: Others, is_first: bool, is_index: bool) -> Verdict | None:
    """Say what a column is if it isn't a measurement, or return None.

    `is_index` means that it is the first column and has no header, while others have one.
    """
    values = column.present
    if column.cells.vector:  # A vector is used whole.
        return None
    if not len(values):
        return Verdict(EMPTY, "It has no value.")
    if column.ends[0] == column.ends[1]:
        # A constant's value is saved with the model, so it must be shared by enough rows to be
        # private.
        if len(values) >= min(LEAST_ROWS, len(column.values)):
            return Verdict(CONSTANT, "It has one value throughout.")
        return Verdict("nearly empty", f"It has one value, in fewer than {LEAST_ROWS} rows.")
    if column.cells.type == "M":
        return Verdict(TIMESTAMPS, "The source declares it a date.")
    if column.spec.codes:  # Its labels or levels say that it measures something.
        return None
    if column.levels:
        return _in_text(column)
    if column.spec.format.unit in CLOCKS:
        is_clock = len(values) >= _ENOUGH_ROWS and np.mean(np.diff(values) >= 0) > _NEARLY_SORTED
        return Verdict(TIMESTAMPS, "It is a clock that runs with the rows.") if is_clock else None
    return _in_numbers(column, others, is_first, is_index)


def is_stamp(constant: Candidate) -> bool:
    """Tell whether a constant column is the date or id of an export, which is meant to change."""
    if words.is_id_word(constant.name) or words.suggests_date(constant.name):
        return True
    if constant.levels:
        return bool(_DATE.match(normalize(constant.first)))
    return len(constant.present) >= _ENOUGH_ROWS and _are_dates(constant, True)


def why_numbered(column: Candidate) -> str | None:
    """Give the reason, if a column's numbers only name categories: batches, codes or bands."""
    values, censored = column.present, column.read.censored
    if censored is not None and np.count_nonzero(censored) >= len(values):
        return "Each of its cells is a band, below or above some number."
    if not len(values) or not _are_whole(values):
        return None
    if column.spec.role == "covariate":
        size = len(np.unique(values))
        is_named = words.suggests_quantity(column.name) or words.suggests_time(column.name)
        is_quantity = is_named or size > len(values) / 2
        is_batches = size <= SMALL_CATEGORY or not is_quantity
        return "It is a covariate of whole numbers that repeat." if is_batches else None
    text = column.cells.untyped
    if text is None or not pc.any(pc.match_substring_regex(text[:_GLANCE], r"^0\d+$")).as_py():
        return None
    is_codes = _repeat(values) and len(np.unique(values)) <= limits.MAX_CATEGORIES
    return "Its numbers have leading zeros and repeat, as codes do." if is_codes else None


def _in_numbers(
    column: Candidate, others: Others, is_first: bool, is_index: bool
) -> Verdict | None:
    values, name = column.present, column.name
    is_whole = _are_whole(values)
    if is_whole and words.says_id(name):
        return Verdict(IDS, "It holds whole numbers, under the name of an id.")
    if _are_dates(column, is_whole):
        return Verdict(TIMESTAMPS, "Its numbers count seconds or days, as dates do.")
    if is_index:
        return Verdict(ROW_NUMBERS, "It comes first and has no name, as a table's index does.")
    is_hinted = is_whole and words.suggests_id(name)
    if is_hinted and len(values) >= _FEWEST_COUNTED and np.mean(_steps(column) == 1) > _MOSTLY:
        return Verdict(IDS, "It counts the rows, under the name of a counter.")
    if len(values) < _ENOUGH_ROWS:
        return None
    if _is_even(column):
        # An age from 1 to 100 steps evenly too, and so does a dose. The other columns follow it.
        is_counter = is_whole and abs(_steps(column)[0]) == 1
        could_measure = words.suggests_quantity(name) or not (
            is_counter or words.suggests_time(name)
        )
        if could_measure and not words.suggests_spectrum(name) and others.depend_on(column):
            return None
        return Verdict(ROW_NUMBERS, "It changes by the same step from each row to the next.")
    if is_whole and _are_distinct(values[:_GLANCE]) and _are_distinct(values):
        return _among_distinct(column, others, is_hinted, is_first)
    if is_hinted and _is_one_length(column) and not others.depend_on(column):
        return Verdict(IDS, "It holds long numbers of one length, under the name of a code.")
    return None


def _among_distinct(
    column: Candidate, others: Others, is_hinted: bool, is_first: bool
) -> Verdict | None:
    """Say what a column of whole numbers is in which none repeats."""
    values = column.present
    low, high = column.ends
    is_quantity = words.suggests_quantity(column.name)
    if len(values) ** 2 > _DENSE * (high - low) and not (is_quantity and others.depend_on(column)):
        reason = "Its whole numbers lie close together, yet none repeats."
        return Verdict(IDS if is_hinted else ROW_NUMBERS, reason)
    is_sorted = _is_sorted(values)
    # Ids are spread evenly over their range, where a measurement has tails.
    misses = np.sort(values) - np.linspace(low, high, len(values))
    is_spread = np.abs(misses).max() < 2 * (high - low) / np.sqrt(len(values))
    signs = is_sorted + is_hinted + (is_spread or _is_one_length(column))
    if signs >= 2 and not is_quantity and (is_sorted or not others.depend_on(column)):
        is_code = is_hinted or is_first or not others.depend_on(column)
        reason = "Its whole numbers never repeat, and are sorted or evenly spread."
        return Verdict(IDS, reason) if is_code else None
    if is_first and is_sorted and not (is_quantity or others.depend_on(column)):
        raise _doubt(column, IDS)
    return None


def _is_one_length(column: Candidate) -> bool:
    """Tell whether all the numbers have as many digits, and more than a measurement would."""
    low, high = column.ends
    return low >= _LONG_NUMBER and int(np.log10(low)) == int(np.log10(high))


def _doubt(column: Candidate, what: str) -> DataError:
    return DataError(
        f"The values of column {column.name!r} could be {what}. If they are, pass "
        f"{flag('exclude', column.name)}. If they are measurements, pass "
        f"{flag('include', column.name)}."
    )


def _are_dates(column: Candidate, is_whole: bool) -> bool:
    """Tell whether numbers are dates. Their range alone doesn't make them so."""
    values = column.present
    low, high = column.ends
    is_dated = words.suggests_date(column.name)
    is_timed = words.suggests_time(column.name)

    def within(ends: tuple[float, float]) -> bool:
        return ends[0] <= low and high <= ends[1]

    if any(map(within, _EPOCHS)):
        is_narrow = is_whole and high < _NARROW * low
        if is_narrow and not (is_dated or is_timed or _is_sorted(values)):
            raise _doubt(column, TIMESTAMPS)
        return is_dated or is_timed or is_narrow
    if is_whole and within(_PACKED_DATES):
        months, days = np.divmod(values % 10_000, 100)
        return bool(((months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)).all())
    if not within(_SHEET_DAYS):
        return False
    if is_dated or (is_timed and _is_sorted(values)):
        return True
    if not within(_RECENT_DAYS) or high > low + _DECADE:
        return False
    is_cents = _are_whole(np.round(values * 100, 4))
    is_seconds = _are_whole(np.round(values * 86_400, 2)) and not is_cents
    is_daily = is_whole and np.mean(np.diff(np.unique(values)) == 1) > _MOSTLY
    return _is_sorted(values) and bool(is_seconds or is_daily)


def _in_text(column: Candidate) -> Verdict | None:
    """Say what a column of text is, or return None if it is a category to keep."""
    count = len(column.present)
    size = len(column.levels)
    levels = column.levels[:_GLANCE]
    is_declared = column.cells.is_categorical
    dates = np.mean([bool(_DATE.match(normalize(level))) for level in levels])
    is_small = size <= min(SMALL_CATEGORY, count / 2)
    has_years = all(re.search(r"\d{4}|\d[-/.]\d+[-/.]\d", level) for level in levels)
    if not is_declared and dates > _MOSTLY_DATES and (has_years or not is_small):
        return Verdict(TIMESTAMPS, "Its cells are dates or times.")
    if is_small:  # Even a season, such as "Oct 1 - Dec 31", is a category.
        return None
    if words.says_id(column.name):
        return Verdict(IDS, "It has many values, under the name of an id.")
    if size == count and not any(" " in level for level in levels):
        return Verdict(IDS, "None of its values repeats.")
    is_short = np.mean([len(level) for level in levels]) <= _LONGEST_LEVEL
    if (is_declared or (_repeat(column.present) and is_short)) and size <= limits.MAX_CATEGORIES:
        return None
    # A few common values make a category, even with a tail of rare ones. Those are pooled.
    counts = np.unique(column.present, return_counts=True)[1]
    common = counts[counts >= LEAST_ROWS]
    if is_short and size <= _MOST_WITH_TAIL and len(common) > 1 and common.sum() > count / 2:
        return None
    if not column.cells.header:
        return Verdict(IDS, "It has many values, and no name.")
    reason = f"It has {size:,} values, too many or too rare for a category."
    return Verdict(f"free text or a large category ({size:,} values)", reason)


def _repeat(values: np.ndarray) -> bool:
    # The share of rows whose value occurs once is how often a new row would bring a new value.
    counts = np.unique(values, return_counts=True)[1]
    is_common = len(values) >= _ROWS_A_LEVEL * len(counts)
    return bool(is_common and np.sum(counts == 1) <= _NEW_VALUES * len(values))


def _are_whole(values: np.ndarray) -> bool:
    return all((part == np.rint(part)).all() for part in (values[:_GLANCE], values))


def _are_distinct(values: np.ndarray) -> bool:
    return len(np.unique(values)) == len(values)


def _is_sorted(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return len(values) >= _ENOUGH_ROWS and bool((steps >= 0).all() or (steps <= 0).all())


def _steps(column: Candidate) -> np.ndarray:
    """Return the change from each row to the next. Across a gap it is shared among the rows."""
    if len(column.present) == len(column.values):
        return np.diff(column.values)
    return np.diff(column.present) / np.diff(np.flatnonzero(np.isfinite(column.values)))


def _is_even(column: Candidate) -> bool:
    first = np.diff(column.values[:_GLANCE])
    return _are_equal(first[~np.isnan(first)]) and _are_equal(_steps(column))


def _are_equal(steps: np.ndarray) -> bool:
    step = steps[0] if len(steps) else 1
    return bool(step and (np.abs(steps - step) <= _EVEN * abs(step)).all())
