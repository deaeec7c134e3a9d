"""Recognising the columns that measure nothing, since one of them can ruin an estimate.

A column is set aside only on evidence that can't be chance. On less, it is kept with a warning.
"""

import collections
import re

import numpy as np

from fondue_tf.datasets.strings import normalize
from fondue_tf.datasets.tables.features import Feature
from fondue_tf.datasets.tables.parsing import SMALL_CATEGORY
from fondue_tf.errors import listing, warn
from fondue_tf.records import limits

ROW_NUMBERS, IDS, TIMESTAMPS, CONSTANT = "row numbers", "ids", "timestamps", "constant"

_ID_NAME = re.compile(r"(.* )?(id|uuid|guid)|id .*")
_COUNTER_NAME = re.compile(r"index|idx|row( number| no)?|no|nr|key|#")  # NO is a gas too.
_PERSON_NAME = re.compile(r"(patient|subject|participant|customer|user|sample)( no| nr| code)?")
_DATE_NAME = re.compile(r"\b(date|datetime|timestamp|created|updated)\b")
_TIME_NAME = re.compile(r"\b(time|epoch|ts|day|at)\b")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_MONTH_END = "(r?uary?|ch|il|[eiyt]|ust|t?ember|ober)?"  # "Market 1" is no date.
_DATE = re.compile(
    rf"\d{{4}}[-/.]\d\d?\b|\d\d?[-/.]\d\d?[-/.]\d{{2,4}}|\d\d?:\d\d(?!\d)|\d{{8}}t\d|\d+ days"
    rf"|(\w+,? )?(\d\d?[-. ]+{_MONTH}[a-z]*[-., ]+\d|{_MONTH}{_MONTH_END}[-. ]+\d)"
)
_EPOCHS = [(6e8 * unit, 4e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]  # 1989 to 2096
_CODES = (99, 999, 9999, 99999, 999999, 9999999, 999.9, 9999.9, 32767, 32768)
_ENOUGH_ROWS = 20  # for a pattern to be no accident
_GLANCE = 1_000
_LONGEST_LEVEL = 50  # characters, on average. Longer ones are sentences.


def screen(
    features: list[Feature], included: set[str], index: Feature | None
) -> tuple[list[Feature], dict[str, list[Feature]]]:
    """Return the features that measure something, and the others by what they are.

    `included` names those to keep in any case. `index` is a first column that alone has no name.
    """
    kept = []
    aside, doubts = (collections.defaultdict[str, list[Feature]](list) for _ in range(2))
    for feature in features:
        kind, certain = None, False
        if feature.name not in included:
            kind, certain = _identify(feature, feature is index)
        if not (kind and certain):
            kept.append(feature)
        if kind and (feature.column.named or kind != "empty"):
            (aside if certain else doubts)[kind].append(feature)
    for kind, group in aside.items():
        names = listing([repr(feature.name) for feature in group], 50)
        warn(f"Set aside as {kind}: {names}. To use such a column, name it with --include.")
    for kind, group in doubts.items():
        names = listing([repr(feature.name) for feature in group])
        warn(f"Kept {names}, whose values could be {kind}. If they are, use --exclude.")
    return kept, aside


def _identify(feature: Feature, is_index: bool) -> tuple[str | None, bool]:
    """Say what a column is if it isn't a measurement, and whether that is certain."""
    values = feature.present
    if not len(values):
        return "empty", True
    if values.min() == values.max():
        return CONSTANT, True
    name = _words(feature.name)
    if feature.levels:
        return _in_text(feature, name, values), True
    whole = _are_whole(values[:_GLANCE]) and _are_whole(values)
    if whole and _ID_NAME.fullmatch(name):
        return IDS, True
    dates = _in_dates(name, values, whole)
    if dates:
        return TIMESTAMPS, True
    enough, hinted = len(values) >= _ENOUGH_ROWS, whole and bool(_COUNTER_NAME.fullmatch(name))
    if hinted and len(values) >= 5 and np.mean(np.diff(values) == 1) > 0.7:  # It may restart.
        return IDS, True
    if (whole and is_index) or (enough and _is_even(values[:_GLANCE]) and _is_even(values)):
        return ROW_NUMBERS, True
    if whole and _are_distinct(values[:_GLANCE]) and _are_distinct(values):
        # Distinct whole numbers this dense would have met by chance, were they measurements.
        dense = enough and len(values) ** 2 > 20 * np.ptp(values)
        if hinted or dense:
            return IDS if hinted else ROW_NUMBERS, dense or _is_sorted(values)
    return None if dates is None else TIMESTAMPS, False


def _in_dates(name: str, values: np.ndarray, whole: bool) -> bool | None:
    """Tell whether numbers are dates for certain, or only could be. Return None if they aren't."""
    low, high = values.min(), values.max()
    dated, timed = bool(_DATE_NAME.search(name)), bool(_TIME_NAME.search(name))
    if any(a <= low and high <= b for a, b in _EPOCHS):
        if dated or timed:
            return True
        return _is_sorted(values) if whole and high < 1.5 * low else None
    if whole and low >= 19_000_101 and high <= 21_001_231:  # as in 20240131
        months, days = np.divmod(values % 10_000, 100)
        valid = ((months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)).all()
        return bool(dated or timed or len(np.unique(values)) >= 10) if valid else None
    if low < 20_000 or high > 60_000:  # Spreadsheets count the days since 1900.
        return None
    if dated or (timed and _is_sorted(values)):
        return True
    if low < 38_000 or high > min(50_000, low + 4000):  # a decade, from 2004 to 2036
        return None
    in_seconds = _are_whole(np.round(values * 86_400, 2)) and not _are_whole(
        np.round(values * 100, 4)
    )
    daily = whole and np.mean(np.diff(np.unique(values)) == 1) > 0.7
    return _is_sorted(values) and bool(in_seconds or daily)


def _in_text(feature: Feature, name: str, codes: np.ndarray) -> str | None:
    """Say what a column of text is, or return None if it is a category to keep."""
    count, size, levels = len(codes), len(feature.levels), feature.levels[:_GLANCE]
    if np.mean([bool(_DATE.match(normalize(level))) for level in levels]) > 0.8:
        return TIMESTAMPS
    if size <= min(SMALL_CATEGORY, count / 2):
        return None
    unique = size == count and not any(" " in level for level in levels)
    if unique or _ID_NAME.fullmatch(name) or _PERSON_NAME.fullmatch(name):
        return IDS
    # The share of rows whose value occurs once is how often a new row would bring a new value.
    repeats = count >= 5 * size and np.sum(np.bincount(codes.astype(int)) == 1) <= count / 20
    short = np.mean([len(level) for level in levels]) <= _LONGEST_LEVEL
    if repeats and short and size <= limits.MAX_CATEGORIES:
        return None
    return f"free text or a large category ({size:,} values)" if feature.column.named else IDS


def are_few_whole_numbers(values: np.ndarray) -> bool:
    """Tell whether numbers could be the codes of a small category."""
    return _are_whole(values) and len(np.unique(values)) <= SMALL_CATEGORY


def missing_value_codes(values: np.ndarray) -> list[float]:
    """Find values such as −9999 that stand far from all the others, and may mark missing ones."""
    ends = [
        end
        for end in (values.min(), values.max())
        if abs(end) in _CODES or (end and end == int(end) and np.count_nonzero(values == end) >= 3)
    ]
    codes = []
    for end in ends:
        others = values[(values != end) & ~np.isin(np.abs(values), _CODES)]
        if not len(others):
            continue
        low, high = others.min(), others.max()
        far = max(low - end, end - high) > high - low or (end <= -9 and low >= 0)
        if far and (abs(end) in _CODES or len(np.unique(others[:_GLANCE])) >= 5):
            codes.append(end)
    return codes


def _words(name: str) -> str:
    return re.sub(r"[\s_.\-]+", " ", re.sub("(?<=[a-z])(?=[A-Z])", " ", name)).strip().casefold()


def _are_whole(values: np.ndarray) -> bool:
    return bool((values == np.rint(values)).all())


def _are_distinct(values: np.ndarray) -> bool:
    return len(np.unique(values)) == len(values)


def _is_sorted(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return len(values) >= _ENOUGH_ROWS and bool((steps >= 0).all() or (steps <= 0).all())


def _is_even(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return bool(steps[0] and (np.abs(steps - steps[0]) <= 1e-3 * abs(steps[0])).all())
