"""Describing how a column's cells are spelled, so that new ones can be written the same way."""

import dataclasses
import re

import numpy as np
import pyarrow.compute as pc

from fondue_tf.data.blocks import chunks
from fondue_tf.data.grid import GridColumn
from fondue_tf.data.number_format import NumberFormat
from fondue_tf.data.numbers import CLOCKS

# Splits a cell into its digits and the text around them. It skips a leading apostrophe, which stops
# a spreadsheet from running the cell as a formula, and a limit's sign such as "<".
_PARTS = re.compile(
    r"""(?:'(?=[-+]))? [<>≤≥=\s]* (?P<before>\D*?)
    (?P<digits>[.,]?\d(?:[\d.,'\s]*\d)?\.?) (?P<exponent>[eE][-+]?\d+)? (?P<after>.*)""",
    re.VERBOSE | re.DOTALL,
)
_GLANCE = 10_000  # the rows among which examples are looked for
_FRACTIONS = 12  # How many examples with a fraction are taken, to see whether zeros are trimmed.
_OTHERS = 6  # How many further nonzero examples are taken.
_MOST_DIGITS = 15  # A float's precision. Numbers that need more decimals count as unrounded.
_ROUND_TRIP = 16  # The decimals of a mantissa that are enough to write any float exactly.


def spelled_like(base: NumberFormat, column: GridColumn, values: np.ndarray) -> NumberFormat:
    """Return the format of a column's cells, which writes each of its `values` in full.

    `base` has the decimal mark and the unit with which the values were read.
    """
    rows = _examples(values)
    plain = NumberFormat(base.decimal, unit=base.unit)
    if column.type == "b":
        return dataclasses.replace(plain, truths=("False", "True"))
    text = [] if column.untyped is None else column.untyped.take(rows).to_pylist()
    cells = {cell.strip(): value for cell, value in zip(text, values[rows], strict=False) if cell}
    if truths := _truths(list(cells), values):
        return dataclasses.replace(plain, truths=truths)
    if base.unit in CLOCKS:
        width = 2 if any(re.match(r"0\d", cell) for cell in cells) else 0
        return dataclasses.replace(plain, digits=0, width=width)
    parts = {cell: match for cell in cells if (match := _PARTS.fullmatch(cell))}
    if not parts:
        digits = _fewest_digits(values, 0)
        return dataclasses.replace(plain, digits=digits, is_trimmed=bool(digits))
    positive, negative = _patterns(parts, cells)
    wholes, _, fractions = zip(
        *(match["digits"].partition(base.decimal or ".") for match in parts.values()), strict=True
    )
    found = dataclasses.replace(plain, positive=positive, negative=negative)
    most = max(map(len, fractions))
    exponents = [match["exponent"] for match in parts.values()]
    if all(exponents) and _have_one_mantissa(column, values, most):
        return dataclasses.replace(found, digits=most, exponent=exponents[0][0])
    digits = _fewest_digits(values, 0 if any(exponents) else most)
    thousands = next(iter(re.findall(r"\D", "".join(wholes))), "")
    return dataclasses.replace(
        found,
        thousands=thousands,
        decimal=base.decimal or {".": ",", ",": "."}.get(thousands, ""),
        digits=digits,
        is_trimmed=any(len(fraction) != digits for fraction in fractions),
        width=next((len(whole) for whole in wholes if re.match(r"0\d", whole)), 0),
    )


def _examples(values: np.ndarray) -> np.ndarray:
    """Return some rows that show a column's fractions, its negative numbers and its largest."""
    start = 0
    if not (np.abs(values[:_GLANCE]) > 0).any():  # A column may begin with gaps or zeros.
        start = int(np.argmax(np.abs(values) > 0))
    some = values[start : start + _GLANCE]
    sizes = np.nan_to_num(np.abs(some), posinf=0)
    picks = (
        np.flatnonzero(sizes % 1 > 0)[:_FRACTIONS],
        np.flatnonzero(sizes > 0)[:_OTHERS],
        np.flatnonzero(some > 0)[:1],
        np.flatnonzero(some < 0)[:1],
        np.flatnonzero(np.abs(some) == sizes.max())[:1],
    )
    return start + np.concatenate(picks)


def _truths(cells: list[str], values: np.ndarray) -> tuple[str, ...]:
    """Return a column's words for 0 and 1, if it has no other value."""
    if not cells or cells[0].lower() not in ("true", "false"):
        return ()
    if not np.isin(values[~np.isnan(values)], (0, 1)).all():
        return ()
    if cells[0].islower():
        return "false", "true"
    return ("FALSE", "TRUE") if cells[0].isupper() else ("False", "True")


def _patterns(parts: dict[str, re.Match[str]], values: dict[str, float]) -> tuple[str, str]:
    """Return what surrounds the digits of a positive number, and those of a negative one."""
    found: dict[bool, str] = {}
    for cell, match in parts.items():
        if values[cell]:  # 0 needs no unit, and may have either sign.
            found.setdefault(bool(values[cell] < 0), f"{match['before']}{{}}{match['after']}")
    unsigned = re.sub(r"[-−+()]", "", found.get(False) or found.get(True) or "{}")
    return found.get(False, unsigned), found.get(True, f"-{unsigned}")


def _have_one_mantissa(column: GridColumn, values: np.ndarray, digits: int) -> bool:
    """Tell whether every number has an exponent, and at most so many digits after its mark."""
    if digits >= _ROUND_TRIP:
        return True
    pattern = rf"^\D*\d([.,]\d{{0,{digits}}})?[eE]"
    fits = pc.match_substring_regex(column.untyped, pattern).to_numpy()
    return bool((fits | np.isnan(values)).all())


def _fewest_digits(values: np.ndarray, least: int) -> int | None:
    """Return the fewest decimals, at least `least`, that keep every value, or None if over 15."""
    digits = least
    for part in chunks(len(values), 1):
        left = values[part]
        while digits <= _MOST_DIGITS:
            with np.errstate(over="ignore", invalid="ignore"):
                left = left[np.abs(np.round(left, digits) - left) > 0]
            if not len(left):
                break
            digits += 1
    return digits if digits <= _MOST_DIGITS else None
