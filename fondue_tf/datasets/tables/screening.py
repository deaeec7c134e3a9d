"""Recognising the columns that measure nothing, since one of them can ruin an estimate.

A column is set aside on two signs, such as its name and its values. On one strong sign, the table
is refused until the user decides.
"""

import collections
import re

import numpy as np
import pyarrow.compute as pc

from fondue_tf.data.privacy import LEAST_ROWS
from fondue_tf.data.strings import normalize
from fondue_tf.datasets.tables.features import Feature
from fondue_tf.datasets.tables.parsing import SMALL_CATEGORY, RawColumn
from fondue_tf.errors import DataError, listing, warn
from fondue_tf.records import limits

ROW_NUMBERS, IDS, TIMESTAMPS, CONSTANT = "row numbers", "ids", "timestamps", "constant"

_PERSON = "(patient|subject|participant|respondent|customer|user|sample)"
_ID_NAME = re.compile(rf"(.* )?(id|uuid|guid)|id .*|{_PERSON} ?(id|no|nr|number|code)?")
# These are weaker signs: NO is a gas too, and "humid" is no id.
_COUNTER_NAME = re.compile(r"index|idx|row|#|mrn|.*id|(.* )?(no|nr|number|key|code)")
_QUANTITY_NAME = re.compile(r"\b(age|years?|days?|months?|dose|counts?|total|n|weight|height)\b")
_DATE_NAME = re.compile(r"\b(date|datetime|timestamp|created|updated)\b")
_TIME_NAME = re.compile(r"\b(time|epoch|ts|day|at)\b")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_MONTH_END = "(r?uary?|ch|il|[eiyt]|ust|t?ember|ober)?"  # "Market 1" is no date.
_DATE = re.compile(
    rf"\d{{4}}[-/.]\d\d?\b|\d\d?[-/.]\d\d?[-/.]\d{{2,4}}|\d\d?:\d\d(?!\d)|\d{{8}}t\d|\d+ days"
    rf"|(\w+,? )?(\d\d?[-. ]+{_MONTH}[a-z]*[-., ]+\d|{_MONTH}{_MONTH_END}[-. ]+\d)"
)
_EPOCHS = [(6e8 * unit, 4e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]  # 1989 to 2096
_ENOUGH_ROWS = 20  # for a pattern to be no accident
_GLANCE = 1_000
_LONGEST_LEVEL = 50  # characters, on average. Longer ones are sentences.


def screen(
    features: list[Feature], included: set[str], columns: list[RawColumn]
) -> tuple[list[Feature], dict[str, list[Feature]]]:
    """Return the features that measure something, and the others by what they are.

    `included` names those to keep in any case. `columns` are all of the table's.
    """
    kept, aside = [], collections.defaultdict[str, list[Feature]](list)
    index = columns[0] if not columns[0].named and any(c.named for c in columns) else None
    for feature in features:
        place = (feature.column is columns[0], feature.column is index)
        if feature.name in included or not (kind := _identify(feature, *place)):
            kept.append(feature)
        elif feature.column.named or kind != "empty":
            aside[kind].append(feature)
    for kind, group in aside.items():
        names = listing([repr(feature.name) for feature in group], 50)
        warn(f"Set aside as {kind}: {names}. To use such a column, name it with --include.")
    return kept, aside


def _identify(feature: Feature, is_first: bool, is_index: bool) -> str | None:
    """Say what a column is, if it isn't a measurement. An index is first, and alone has no name."""
    values = feature.present
    if not len(values):
        return "empty"
    if values.min() == values.max():
        # The value of a constant is saved with the model, so it must be no one row's own.
        return CONSTANT if len(values) >= min(LEAST_ROWS, len(feature.values)) else "nearly empty"
    name = _words(feature.name)
    if feature.levels:
        return _in_text(feature, name, values)
    whole = _are_whole(values[:_GLANCE]) and _are_whole(values)
    if whole and _ID_NAME.fullmatch(name):
        return IDS
    if _are_dates(feature, name, whole):
        return TIMESTAMPS
    enough, hinted = len(values) >= _ENOUGH_ROWS, whole and bool(_COUNTER_NAME.fullmatch(name))
    if hinted and len(values) >= 5 and np.mean(np.diff(values) == 1) > 0.7:  # It may restart.
        return IDS
    if (whole and is_index) or (enough and _is_even(values[:_GLANCE]) and _is_even(values)):
        return ROW_NUMBERS
    if not (enough and whole and _are_distinct(values[:_GLANCE]) and _are_distinct(values)):
        return None
    if len(values) ** 2 > 20 * np.ptp(values):  # Measurements this dense would have met by chance.
        return IDS if hinted else ROW_NUMBERS
    if not (hinted or (is_first and _is_sorted(values))):
        return None
    # Ids are spread evenly over their range, where a measurement has tails.
    even = np.linspace(values.min(), values.max(), len(values))
    is_spread = np.abs(np.sort(values) - even).max() < 2 * np.ptp(values) / np.sqrt(len(values))
    if is_spread or (hinted and _is_sorted(values)):
        return IDS
    raise _doubt(feature, IDS)


def is_stamp(constant: Feature) -> bool:
    """Tell whether a constant column is the date or id of an export, which is meant to change."""
    name = _words(constant.name)
    if _ID_NAME.fullmatch(name) or _DATE_NAME.search(name):
        return True
    if constant.levels:
        return bool(_DATE.match(normalize(constant.first)))
    return _are_dates(constant, name, True) if len(constant.present) >= _ENOUGH_ROWS else False


def _doubt(feature: Feature, kind: str) -> DataError:
    return DataError(
        f"The values of column {feature.name!r} could be {kind}. If they are, pass "
        f"--exclude={feature.name}. If they are measurements, pass --include={feature.name}."
    )


def _are_dates(feature: Feature, name: str, whole: bool) -> bool:
    """Tell whether numbers are dates. Their range alone doesn't make them so."""
    values = feature.present
    low, high = values.min(), values.max()
    dated, timed = bool(_DATE_NAME.search(name)), bool(_TIME_NAME.search(name))
    if any(a <= low and high <= b for a, b in _EPOCHS):
        is_narrow = whole and high < 1.5 * low
        if is_narrow and not (dated or timed or _is_sorted(values)):
            raise _doubt(feature, TIMESTAMPS)
        return dated or timed or is_narrow
    if whole and low >= 19_000_101 and high <= 21_001_231:  # as in 20240131
        months, days = np.divmod(values % 10_000, 100)
        return bool(((months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)).all())
    if low < 20_000 or high > 60_000:  # Spreadsheets count the days since 1900.
        return False
    if dated or (timed and _is_sorted(values)):
        return True
    if low < 38_000 or high > min(50_000, low + 4000):  # a decade, from 2004 to 2036
        return False
    in_seconds = _are_whole(np.round(values * 86_400, 2)) and not _are_whole(
        np.round(values * 100, 4)
    )
    daily = whole and np.mean(np.diff(np.unique(values)) == 1) > 0.7
    return _is_sorted(values) and bool(in_seconds or daily)


def _in_text(feature: Feature, name: str, codes: np.ndarray) -> str | None:
    """Say what a column of text is, or return None if it is a category to keep."""
    count, size, levels = len(codes), len(feature.levels), feature.levels[:_GLANCE]
    is_said = feature.column.is_categorical
    if not is_said and np.mean([bool(_DATE.match(normalize(level))) for level in levels]) > 0.8:
        return TIMESTAMPS
    if size <= min(SMALL_CATEGORY, count / 2):
        return None
    if _ID_NAME.fullmatch(name) or (size == count and not any(" " in level for level in levels)):
        return IDS
    short = np.mean([len(level) for level in levels]) <= _LONGEST_LEVEL
    if (is_said or (_repeat(codes) and short)) and size <= limits.MAX_CATEGORIES:
        return None
    return f"free text or a large category ({size:,} values)" if feature.column.named else IDS


def is_numbered(feature: Feature, is_covariate: bool) -> bool:
    """Tell whether a column's numbers only name categories: batches, codes or bands."""
    column, values = feature.column, feature.present
    if column.censored is not None and np.count_nonzero(column.censored) >= len(values):
        return True  # <=50K and >50K
    if not len(values) or not _are_whole(values[:_GLANCE]) or not _are_whole(values):
        return False
    if is_covariate:
        size = len(np.unique(values))
        is_quantity = _QUANTITY_NAME.search(_words(feature.name)) or size > len(values) / 2
        return size <= SMALL_CATEGORY or not is_quantity
    if (
        column.text is None
        or not pc.any(pc.match_substring_regex(column.text[:_GLANCE], r"^0\d+$")).as_py()
    ):
        return False
    return _repeat(values) and len(np.unique(values)) <= limits.MAX_CATEGORIES


def _repeat(values: np.ndarray) -> bool:
    # The share of rows whose value occurs once is how often a new row would bring a new value.
    counts = np.unique(values, return_counts=True)[1]
    return bool(len(values) >= 5 * len(counts) and np.sum(counts == 1) <= len(values) / 20)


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
