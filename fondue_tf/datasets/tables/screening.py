"""Recognising the columns that measure nothing. One of them can ruin an estimate without a sign."""

import re
from collections.abc import Sequence

import numpy as np

from fondue_tf.datasets.tables.cells import SMALL_CATEGORY, Column
from fondue_tf.records import limits

ROW_NUMBERS, IDS, TIMESTAMPS = "row numbers", "ids", "timestamps"

_ID_NAME = re.compile(r"(.* )?(id|uuid|guid)|id .*|index|idx|row( number| no)?|no|nr|key|#")
_TIME_NAME = re.compile(r"\b(date|datetime|time|timestamp|epoch|ts|created|updated|day|at)\b")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"\d{{4}}[-/.]\d\d?\b|\d\d?[-/.]\d\d?[-/.]\d{{2,4}}|\d\d?:\d\d|\d{{8}}t\d|\d+ days"
    rf"|(\w+,? )?(\d\d?[-. ]+{_MONTH}[-., ]+\d|{_MONTH}[-. ]+\d)"
)
_EPOCHS = [(6e8 * unit, 4e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]  # 1989 to 2096
_DAYS = [(20_000, 60_000), (19_000_101, 21_001_231)]  # as Excel counts them, and as 20240131
_RECENT_DAYS = (38_000, 50_000)  # 2004 to 2036. A decade of these needs no name to be dates.
_CODES = (99, 999, 9999, 99999, 999999, 9999999, 999.9, 9999.9, 32767, 32768)
_ENOUGH_ROWS = 20  # for a pattern to be no accident
_GLANCE = 1_000
_LONGEST_LEVEL = 50  # characters, on average. Longer ones are sentences.


def in_numbers(column: Column, values: np.ndarray, position: int, has_header: bool) -> str | None:
    """What kind of litter a column's values, without their gaps, are; or None for a measurement."""
    low, high = values.min(), values.max()
    if low == high:
        return "constant"
    name, count = _words(column.name), len(values)
    whole = _are_whole(values[:_GLANCE]) and _are_whole(values)
    if _TIME_NAME.search(name) and any(a <= low and high <= b for a, b in _EPOCHS + _DAYS):
        return TIMESTAMPS
    if _RECENT_DAYS[0] <= low and high <= min(_RECENT_DAYS[1], low + 4000):
        return TIMESTAMPS
    if whole and _ID_NAME.fullmatch(name):
        return IDS
    if count >= _ENOUGH_ROWS and _evenly_spaced(values[:_GLANCE]) and _evenly_spaced(values):
        return ROW_NUMBERS
    if not whole or len(np.unique(values[:_GLANCE])) < min(count, _GLANCE):
        return None
    unnamed_index = position == 0 and has_header and not column.named
    if count < _ENOUGH_ROWS or len(np.unique(values)) < count:
        return ROW_NUMBERS if unnamed_index else None
    # Distinct whole numbers this dense would have met by chance, were they measurements.
    if unnamed_index or count * count > 20 * (high - low):
        return ROW_NUMBERS
    if high < 1.5 * low and any(a <= low and high <= b for a, b in _EPOCHS):
        return TIMESTAMPS
    return None


def in_text(column: Column, levels: Sequence[str], codes: np.ndarray) -> str | None:
    """Say what a column of text is, or return None if it is a category to keep."""
    if len(levels) == 1:
        return "constant"
    if are_dates(levels):
        return TIMESTAMPS
    count = len(codes)
    if len(levels) <= min(SMALL_CATEGORY, count / 2):
        return None
    unique = len(levels) == count and not any(" " in level for level in levels[:_GLANCE])
    if unique or _ID_NAME.fullmatch(_words(column.name)):
        return IDS
    # The share of rows whose value occurs once is how often a new row would bring a new value.
    repeats = count >= 5 * len(levels) and np.sum(np.bincount(codes.astype(int)) == 1) <= count / 20
    short = np.mean([len(level) for level in levels[:_GLANCE]]) <= _LONGEST_LEVEL
    if repeats and short and len(levels) <= limits.MAX_CATEGORIES:
        return None
    return f"free text or a large category ({len(levels):,} values)" if column.named else IDS


def are_few_whole_numbers(values: np.ndarray) -> bool:
    """Tell whether numbers could be the codes of a small category."""
    return _are_whole(values) and len(np.unique(values)) <= SMALL_CATEGORY


def are_dates(levels: Sequence[str]) -> bool:
    """Whether tidied cells are dates or times, in whatever spelling."""
    return bool(np.mean([bool(_DATE.match(level)) for level in levels[:_GLANCE]]) > 0.8)


def missing_value_codes(values: np.ndarray) -> list[float]:
    """Values such as −9999 that stand far from all the others, and so probably mark gaps."""
    ends = [end for end in (values.min(), values.max()) if abs(end) in _CODES]
    others = values[~np.isin(values, ends)] if ends else values[:0]
    if not len(others):
        return []
    low, high = others.min(), others.max()
    return [end for end in ends if max(low - end, end - high) > high - low or end < 0 <= low]


def _words(name: str) -> str:
    return re.sub(r"[\s_.\-]+", " ", re.sub("(?<=[a-z])(?=[A-Z])", " ", name)).strip().casefold()


def _are_whole(values: np.ndarray) -> bool:
    return bool((values == np.rint(values)).all())


def _evenly_spaced(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return bool(steps[0] and np.allclose(steps, steps[0], rtol=1e-3, atol=0))
