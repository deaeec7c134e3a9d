"""Finding the numbers, such as −9999 or a survey's 9, that stand for missing values."""

import collections
import re
from collections.abc import Collection

import numpy as np

from fondue_tf.data.names import flag
from fondue_tf.detection.candidate import Candidate
from fondue_tf.errors import DataError, listing, warn

# Numbers that people use as missing-value codes: negative integers, runs of nines, or the largest
# value of a type. _SURE matches those that hardly any measurement equals, _POSSIBLE the rest too.
_HUGE = r"(1|9\.9+|9\.969\d*|3\.402\d*)e\+[23]\d"
_SURE = re.compile(rf"-?(9{{3,}}(\.\d+)?|99+[678]|3276[78]|65535|{_HUGE})|-99(\.9+)?")
_POSSIBLE = re.compile(rf"-\d+|[789]|9[6-9]|77+|88+|{_SURE.pattern}")
_MOST_STEPS = 11  # The most steps that a rating scale has, as from 0 to 10.
_FEWEST_CELLS = 3  # The fewest cells with a possible code. Fewer could be outliers.
# The size of the empty gap between a code and the other values, as the number of rows that a smooth
# distribution would put there. A gap of n rows is empty by chance with probability exp(−n).
_GAP = 6
_WIDE_GAP = 12
# A column has a long tail, as incomes do, if its maximum is this many times its median. Real values
# may then lie this many times its range beyond its ends.
_LONG_TAIL = 10


def find_codes(columns: list[Candidate]) -> dict[str, list[float]]:
    """Return each column's missing-value codes, and raise if one might be a real value.

    A number is a code if it lies far from the rest of its column, and either it is a typical code,
    such as −9999, or it lies far out in another column too. It then counts as a code in every
    column where a gap separates it from the other values.
    """
    numeric = [each for each in columns if not each.spec.holds_words and len(each.present)]
    apart = {each.name: _apart(each) for each in numeric}
    far = collections.defaultdict[float, dict[str, int]](dict)
    for name, found in apart.items():
        for code, count, is_far in found:
            if is_far:
                far[code][name] = count
    often = {code for code, counts in far.items() if sum(counts.values()) >= _FEWEST_CELLS}
    sure = {code for code in far if _is_sure(code) or (code in often and len(far[code]) > 1)}
    codes = {n: [c for c, *_ in f] for n, f in apart.items() if any(c in sure for c, *_ in f)}
    for name, found in apart.items():
        for code, count, is_far in found:
            what = f"Column {name!r} has {_spell(code)} in {count:,} rows"
            remedy = f"pass {flag('na_values', f'{name}:{_spell(code)}')}"
            is_most = count > len(columns[0].cells) / 2  # as in "999 days since the last call"
            # A lone 7 or 8 is more often a count, such as of cylinders, than a code.
            is_doubt = code in often and name not in codes and code not in (7, 8)
            if is_far and (is_most or is_doubt):
                raise DataError(
                    f"{what}, far from its other values. If that marks a missing value, {remedy}. "
                    f"If it is a value, pass {flag('include', name)}."
                )
            if name not in codes and count >= _FEWEST_CELLS and _is_sure(code):
                warn(f"{what}, read as the cap of its long tail. If it is no value, {remedy}.")
    if codes:
        spelled = listing([_spell(code) for code in sorted(set().union(*codes.values()))])
        warn(
            f"Read {spelled} as missing in {listing(list(map(repr, codes)))}, far from the other "
            "values. To read a column as it is written, name it with --include."
        )
    return codes


def codes_to_expect(column: Candidate, found: Collection[float]) -> list[float]:
    """Return the table's codes that should also count as missing in new data for this column.

    `column` has had its own codes removed. A code qualifies if it lies far enough from the column's
    values that it would have been detected there.
    """
    if column.spec.holds_words or not len(column.present):
        return []
    low, high = column.ends
    reach = _reach(low, float(np.median(column.present)), high)
    return [
        code
        for code in sorted(found)
        if _is_sure(code) and (max(low - code, code - high) > reach or code < 0 <= low)
    ]


def _reach(low: float, median: float, high: float) -> float:
    """Return how far beyond a column's ends a real value may lie."""
    has_tail = high > _LONG_TAIL * max(1, abs(median))
    return (high - low) * (_LONG_TAIL if has_tail else 1)


def _is_sure(code: float) -> bool:
    return bool(_SURE.fullmatch(_spell(code)))


def _spell(number: float) -> str:
    return f"{number:.15g}"


def _apart(column: Candidate) -> list[tuple[float, int, bool]]:
    """Return each possible code beyond a column's other values, its count, and if it is far off."""
    if not any(_POSSIBLE.fullmatch(_spell(end)) for end in column.ends):
        return []
    levels, counts = np.unique(column.present, return_counts=True)
    ends = {*levels[:5], *levels[-5:]}
    is_inner = ~np.isin(levels, [end for end in ends if _POSSIBLE.fullmatch(_spell(end))])
    if is_inner.sum() < 2:
        return []
    first, last = np.flatnonzero(is_inner)[[0, -1]]
    while first and levels[first] - levels[first - 1] <= 1:  # The 7 of a scale from 1 to 7.
        first -= 1
    while last + 1 < len(levels) and levels[last + 1] - levels[last] <= 1:
        last += 1
    inner, low, high = levels[first : last + 1], levels[first], levels[last]
    if np.array_equal(-levels[:first][::-1], inner):  # a scale of −2, −1, 1 and 2
        return []
    step = np.median(np.diff(inner))
    is_scale = len(inner) <= _MOST_STEPS and (np.diff(inner) == 1).all()
    median = levels[np.searchsorted(counts.cumsum(), counts[: last + 1].sum() / 2)]
    reach = _reach(low, median, high)
    found = []
    for place in (*range(first), *range(last + 1, len(levels))):
        code, count = float(levels[place]), int(counts[place])
        if 0 < code < low:  # Nobody marks a missing value by a small positive number.
            continue
        distance, edge = max(low - code, code - high), counts[first if place < first else last]
        gap = (distance / step - 1) * np.sqrt(edge * count)
        is_usual = count >= _FEWEST_CELLS or _is_sure(code)
        is_far = is_usual and (distance > reach or (code < 0 <= low and gap > _WIDE_GAP))
        is_far = is_far or (is_scale and edge >= _FEWEST_CELLS and gap > _WIDE_GAP)
        if is_far or gap > _GAP:
            # A 7 never counts as far off, since counts of days often go 1, 2, 3, 7.
            found.append((code, count, bool(is_far) and code != 7))
    return found
