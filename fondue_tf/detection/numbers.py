"""Deciding which columns of text hold numbers, and with which decimal mark and unit."""

import collections
import re
from collections.abc import Mapping, Sequence

import numpy as np

from fondue_tf.data import decimal_marks
from fondue_tf.data.grid import GridColumn
from fondue_tf.data.names import flag
from fondue_tf.data.number_format import NumberFormat
from fondue_tf.data.numbers import AMBIGUOUS, CLOCKS, scan
from fondue_tf.data.strings import CURRENCIES, MISSING_VALUES, normalize
from fondue_tf.data.table import read_plain
from fondue_tf.detection.words import suggests_id
from fondue_tf.errors import DataError

SMALL_CATEGORY = 20  # The most distinct values of a column that counts as a small category.

# Words in a numeric column are stray entries, not categories, if they number at most this share of
# its numeric cells.
_STRAY_SHARE = 0.05
# They are also stray if there are at most this many distinct words among many numbers.
_STRAY_WORDS = 5
_MULTIPLES = {"k", "m", "b", "bn"}
_NO_NUMBER = (
    "which isn't a number. If it means missing, pass {missing}. If it means below a limit, "
    "write the limit, as in <0.5. Otherwise correct it."
)
_MIXED_UNITS = (
    "and other numbers without that unit. Write them all alike, make the column a category with "
    "--kinds, or pass {exclude}."
)


def find_formats(
    columns: Sequence[GridColumn],
    missing: Mapping[str, frozenset[str]],
    decimal: str | None,
    separator: str | None,
) -> dict[str, NumberFormat]:
    """Return the decimal mark and the unit of each column that holds numbers.

    A column's decimal mark is `decimal`, else the one that its own cells prove, else the one that
    the other columns prove. If none does, `1,234` is refused, and `1.234` is a fraction unless
    a text file, whose `separator` is given, makes that doubtful.
    """
    read_plain([(column, missing[column.name]) for column in columns])
    plain = {column.name: column.plain(missing[column.name]) for column in columns}
    texts = [column for column in columns if column.untyped is not None]
    proven: dict[str, set[str]] = {}
    lists = set()
    if decimal == "," or any(plain[c.name] is None and decimal_marks.has_comma(c) for c in texts):
        for column in texts:
            cells = decimal_marks.first_cells(column)
            if _are_choices(cells):
                lists.add(column.name)
            else:
                proven[column.name] = decimal_marks.proven_marks(map(scan, cells))
    overall = set().union(*proven.values())
    formats = {}
    for column in columns:
        marks = {decimal} if decimal else proven.get(column.name) or overall
        numbers = plain[column.name]
        if column.untyped is None:
            formats[column.name] = NumberFormat()
        elif numbers is not None and marks != {","}:
            has_point = decimal_marks.has_point(column, numbers)
            formats[column.name] = NumberFormat("." if has_point or decimal else "")
        elif column.name in lists and marks != {","}:
            continue
        elif found := _spelled(column, missing[column.name], marks, bool(decimal)):
            formats[column.name] = found
    if separator and not decimal and not overall:
        numeric = (column for column in texts if column.name in formats)
        pairs = ((c, formats[c.name].parse(c, missing[c.name]).numbers) for c in numeric)
        decimal_marks.check_points(pairs, separator)
    return formats


def _are_choices(cells: Sequence[str]) -> bool:
    """Tell whether cells such as `2,4` list options, most of which are also chosen alone."""
    lists = [cell.replace(" ", "").split(",") for cell in cells if "," in cell]
    options = {option for each in lists for option in each}
    is_list = all(len(set(each)) == len(each) for each in lists) and len({e[-1] for e in lists}) > 1
    are_numbered = all(re.fullmatch(r"[1-9]\d?", option) for option in options)
    return is_list and are_numbered and len(options & set(cells)) >= len(options) / 2


def _are_codes(name: str, cells: Sequence[str]) -> bool:
    """Tell whether cells such as 036A beside 036 are ids, and not slips among measurements."""
    if not all(re.fullmatch(r"[A-Za-z]?\d+[A-Za-z]?", cell) for cell in cells):
        return False
    return suggests_id(name) or any(re.fullmatch(r"0\d+", cell) for cell in cells)


def _spelled(
    column: GridColumn, missing: frozenset[str], marks: set[str], is_forced: bool
) -> NumberFormat | None:
    """Return the format of numbers as people write them, or None if the column is words."""
    (cells, index), written = column.scanned
    keys = [normalize(cell) for cell in cells]
    present = [
        at for at, key in enumerate(keys) if key not in MISSING_VALUES and key not in missing
    ]
    if not is_forced:
        marks = decimal_marks.proven_marks(written[at] for at in present) or marks
    units = collections.defaultdict[str, list[int]](list)
    numbers, words, ambiguous = [], [], []
    for at in present:
        number = written[at]
        if number is None or (is_forced and not marks & number.values.keys()):
            words.append(at)
            continue
        numbers.append(at)
        # With no evidence of the decimal mark, 1.234 is read as a fraction. With evidence of both
        # marks, it is ambiguous.
        tried = ".," if len(marks) > 1 else "" if marks else "."
        if any(map(number.needs_thousands, tried)):
            ambiguous.append(at)
        if number.value(".") and np.isfinite(number.value(".")):  # 0 needs no unit.
            units[number.unit].append(at)

    counts = np.bincount(index, minlength=len(cells))
    typed = 0 if column.numbers is None else np.count_nonzero(~np.isnan(column.numbers))
    size = len(column.distinct.cells)
    wrong = counts[words].sum()
    right = counts[numbers].sum() + typed
    # A few words among many numbers, such as ND, or any words that are rare, need correcting.
    are_stray = wrong <= _STRAY_SHARE * right or (
        len(words) <= _STRAY_WORDS and (wrong < right or size > SMALL_CATEGORY)
    )
    named = units.keys() - {"", *CURRENCIES}  # A currency sign is optional: $5 and 5 are the same.
    has_bare = "" in units or (column.numbers is not None and (np.abs(column.numbers) > 0).any())
    # Letters on only some numbers can't be dropped as a unit: 5k is not 5, and stage 2a is not
    # stage 2.
    is_mixed = has_bare or (len(named) > 1 and named <= _MULTIPLES)
    lettered = [at for unit in sorted(named) for at in units[unit]] if is_mixed else []
    odd = words + lettered
    is_few = size <= SMALL_CATEGORY and counts[odd].sum() > len(odd)  # such as 1, 2 and 3+
    has_two_units = len(units.keys() - {""}) > 1 and not lettered
    if is_few or (words and not are_stray) or has_two_units:
        return None
    if odd and _are_codes(column.name, [cells[at].strip() for at in numbers + words]):
        return None
    if named & CLOCKS and (odd or size <= SMALL_CATEGORY):  # such as the ratios 1:10 and 1:20
        return None
    for places, problem in ((words, _NO_NUMBER), (lettered, _MIXED_UNITS), (ambiguous, AMBIGUOUS)):
        if places:
            row = int(np.argmax(index == places[0])) + 1
            hint = " If that row is a header, give --header_row." if row == 1 and words else ""
            where = f"Column {column.name!r} has {cells[places[0]]!r} in data row {row}"
            marks_it = flag("na_values", f"{column.name}:{cells[places[0]].strip()}")
            remedy = problem.format(missing=marks_it, exclude=flag("exclude", column.name))
            raise DataError(f"{where}, {remedy}{hint}")
    has_mark = is_forced or any(re.search(r"[.,]\d", cells[at]) for at in numbers)
    unit = max(units, default="")
    if marks == {","}:
        return NumberFormat(",", unit=unit)
    return NumberFormat("." if has_mark and len(marks) < 2 else "", unit=unit)
