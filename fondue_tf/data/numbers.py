"""What a cell of text can mean as a number."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fondue_tf.data.strings import MISSING_VALUES, normalize

MARKS = (".", ",")
# The units of durations: 2:54 is read as a number of minutes, and 2:54:37 as a number of seconds.
CLOCKS = {"h:m", "h:m:s"}
AMBIGUOUS = "which could be a fraction or thousands. Say which: --decimal=, or --decimal=."

_TRUTHS = {"true": "1", "false": "0"}
_NUMBER = re.compile(
    r"""(?P<open>\()? (?P<sign>[-+])? (?P<currency>[$€£¥])? \ ? (?P<sign2>-)?
    (?P<digits> \d{1,3}(?:[ ']\d{3})+(?:[.,]\d+)? | [.,]?\d(?:[\d.,]*\d)?\.? )
    (?P<exponent>e[-+]?\d+)? (?P<minus>-)? \ ?
    (?P<unit>[%‰°$€£¥]\w?|[^\W\d_]{1,4}(?:/[^\W\d_]{1,3})?[23]?)? (?(open)\))""",
    re.VERBOSE,
)
_CLOCK = re.compile(r"(\d{1,3}):([0-5]\d)(?::([0-5]\d))?")
_LIMIT = re.compile(r"(?:(?P<below><=?|≤)|>=?|≥) ?")
# For each decimal mark, the pattern of a number's digits. The other mark may separate thousands.
_DIGITS = {
    ".": re.compile(r"(?:[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|\d*)(?:\.\d*)?"),
    ",": re.compile(r"(?:[1-9]\d{0,2}(?:\.\d{3})+|\d*)(?:,\d*)?"),
}


class WrittenNumber(NamedTuple):
    """A number as a cell writes it.

    Attributes:
        values: Its value under each decimal mark with which it makes sense.
        unit: Its unit or currency in lower case, or "".
        side: −1 if the cell says that the true value is below this one, 1 for above, or else 0.
    """

    values: dict[str, float]
    unit: str = ""
    side: int = 0

    @property
    def proven_mark(self) -> str | None:
        """The decimal mark, if only one makes sense."""
        return next(iter(self.values)) if len(self.values) == 1 else None

    def value(self, mark: str) -> float:
        """Return the value under a decimal mark, unless the cell proves the other."""
        return self.values[self.proven_mark or mark]

    def needs_thousands(self, mark: str) -> bool:
        """Tell whether `mark` reads an ambiguous cell, such as 1,234, as thousands."""
        return abs(self.value(mark)) > min(map(abs, self.values.values()))


def scan(cell: str) -> WrittenNumber | None:
    """Return the number that a cell writes, or None if it is a word.

    >>> scan("<1,250 kg")
    WrittenNumber(values={'.': 1250.0, ',': 1.25}, unit='kg', side=-1)
    """
    text = normalize(cell)
    side = 0
    if limit := _LIMIT.match(text):
        text = text[limit.end() :]
        side = -1 if limit["below"] else 1
    if re.fullmatch(r"[-+]?inf(inity)?", text):
        return WrittenNumber(dict.fromkeys(MARKS, float(text)), side=side)
    if clock := _CLOCK.fullmatch(text):
        parts = [int(part) for part in clock.groups() if part]
        count = float(sum(part * 60**power for power, part in enumerate(reversed(parts))))
        return WrittenNumber(dict.fromkeys(MARKS, count), "h:m:s" if clock[3] else "h:m", side)
    match = _NUMBER.fullmatch(_TRUTHS.get(text, text))
    if not match:
        return None
    values = {mark: _value(match, mark) for mark in _marks(match)}
    unit = match["currency"] or match["unit"] or ""
    return WrittenNumber(values, unit, side) if values else None


def is_number(cell: str) -> bool:
    """Tell whether a cell holds digits that make a number, in any spelling."""
    match = _NUMBER.fullmatch(normalize(cell))
    return bool(match and _marks(match))


def is_limit(cell: str) -> bool:
    """Tell whether a cell is like <0.5."""
    return bool(_LIMIT.match(cell.strip()) and scan(cell))


def possible_values(cell: str) -> set[float]:
    """Return the numbers that a cell could mean, with either decimal mark."""
    number = scan(cell)
    return set(number.values.values()) if number and not number.side else set()


def plain_numbers(text: pa.ChunkedArray, missing: frozenset[str]) -> np.ndarray | None:
    """Parse plain numbers, such as 1234.5 or 1e-3, or return None if any cell is something else.

    `missing` holds words that mark a missing value, besides the usual ones.
    """
    try:
        return pc.cast(text, pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        trimmed = pc.ascii_lower(pc.ascii_trim_whitespace(text))
    is_missing = pc.is_in(trimmed, pa.array([*MISSING_VALUES, *missing]))
    try:
        return pc.cast(pc.if_else(is_missing, None, trimmed), pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def _marks(match: re.Match[str]) -> list[str]:
    """Return the decimal marks with which a number makes sense."""
    digits = re.sub("[ ']", "", match["digits"])
    return [mark for mark in MARKS if _DIGITS[mark].fullmatch(digits)]


def _value(match: re.Match[str], mark: str) -> float:
    digits = re.sub(rf"[^\d{mark}]", "", match["digits"]).replace(",", ".")
    is_negative = match["open"] or match["minus"] or "-" in (match["sign"], match["sign2"])
    size = float(digits + (match["exponent"] or ""))
    return -size if is_negative else size
