"""Finding the numbers, such as −9999 or a survey's 9, that stand for missing values."""

import collections
import re

import numpy as np

from fondue_tf.datasets.tables.features import Feature
from fondue_tf.errors import DataError, listing, warn

# What people choose as a code: a negative whole number, nines, or the largest that a type holds.
_SURE = re.compile(r"-?(9{3,}(\.\d+)?|99+[678]|3276[78]|65535|[\d.]+e\+[23]\d)|-99(\.9+)?")
_POSSIBLE = re.compile(rf"-\d+|[789]|9[6-9]|77+|88+|{_SURE.pattern}")
_MOST_STEPS = 11  # of a rating scale
_FEWEST_CELLS = 3  # Fewer could be outliers.
# How many rows a smooth distribution would have put into the gap before a code. The chance that
# none fell there is e to the minus that.
_GAP, _WIDE_GAP = 6, 12


def find_codes(features: list[Feature]) -> dict[str, list[float]]:
    """Return the codes of each column that has some, and refuse a number that only may be one.

    A number is a code if it stands far from its column, and either no measurement looks like it or
    it does so in another column too. It is then a code in each column that it stands apart from.
    """
    apart = {f.name: _apart(f.present) for f in features if not f.levels and len(f.present)}
    far = collections.defaultdict[float, dict[str, int]](dict)
    for name, found in apart.items():
        for code, count, is_far in found:
            if is_far:
                far[code][name] = count
    often = {code for code, counts in far.items() if sum(counts.values()) >= _FEWEST_CELLS}
    sure = {c for c in far if _SURE.fullmatch(_spell(c)) or (c in often and len(far[c]) > 1)}
    codes = {n: [c for c, *_ in f] for n, f in apart.items() if any(c in sure for c, *_ in f)}
    for name, found in apart.items():
        for code, count, is_far in found:
            what = f"Column {name!r} has {_spell(code)} in {count:,} rows"
            flag = f"pass --na_values={name}:{_spell(code)}"
            is_most = count > len(features[0].values) / 2  # as in "999 days since the last call"
            if is_far and (is_most or (code in often and name not in codes)):
                raise DataError(
                    f"{what}, far from its other values. If that marks a missing value, {flag}. If "
                    f"it is a value, pass --include={name}."
                )
            if name not in codes and count >= _FEWEST_CELLS and _SURE.fullmatch(_spell(code)):
                warn(f"{what}, read as the cap of its long tail. If it is no value, {flag}.")
    if codes:
        spelled = listing([_spell(code) for code in sorted(set().union(*codes.values()))])
        warn(
            f"Read {spelled} as missing in {listing(list(map(repr, codes)))}, far from the other "
            "values. To read a column as it is written, name it with --include."
        )
    return codes


def _spell(number: float) -> str:
    return f"{number:.15g}"


def _apart(values: np.ndarray) -> list[tuple[float, int, bool]]:
    """Return each possible code beyond a column's other values, its count, and if it is far off."""
    if not any(_POSSIBLE.fullmatch(_spell(end)) for end in (values.min(), values.max())):
        return []
    levels, counts = np.unique(values, return_counts=True)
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
    # A long tail, as of incomes, may well reach a few times further, and be capped there.
    has_tail = high > 10 * max(
        1, abs(levels[np.searchsorted(counts.cumsum(), counts[: last + 1].sum() / 2)])
    )
    reach, found = (high - low) * (10 if has_tail else 1), []
    for place in (*range(first), *range(last + 1, len(levels))):
        code, count = float(levels[place]), int(counts[place])
        distance, edge = max(low - code, code - high), counts[first if place < first else last]
        gap = (distance / step - 1) * np.sqrt(edge * count)
        is_usual = count >= _FEWEST_CELLS or bool(_SURE.fullmatch(_spell(code)))
        is_far = is_usual and (distance > reach or (code < 0 <= low and gap > _WIDE_GAP))
        is_far = is_far or (is_scale and edge >= _FEWEST_CELLS and gap > _WIDE_GAP)
        if is_far or gap > _GAP:
            found.append((code, count, bool(is_far) and code != 7))  # Days go 1, 2, 3, 7.
    return found
