"""How a column writes its numbers. One object reads and writes them, so the two agree."""

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fondue_tf.data.strings import CURRENCIES, MISSING_VALUES, normalize
from fondue_tf.records.base import SparseRecord

if TYPE_CHECKING:  # These import Arrow, which is slow to load and not needed for arrays.
    from fondue_tf.data.decimal_marks import Mark
    from fondue_tf.data.grid import GridColumn

# Units that a cell can't leave out, since they change the value: 0.31 is not 0.31%.
_FRACTIONS = ("%", "‰")

_LARGEST_WHOLE = 2**62  # The largest number written as an integer, safely within int64.


class Parsed(NamedTuple):
    """A column's numbers, with masks of the problem rows. A mask may be None if it marks no row.

    Attributes:
        censored: −1 where a cell says "below" its number, 1 for "above", and otherwise 0.
        is_word: The cells that are neither numbers nor missing.
        is_ambiguous: Those that could be a fraction or thousands.
        is_other_unit: Those that aren't in the format's unit. Their numbers are as written.
    """

    numbers: np.ndarray
    censored: np.ndarray | None = None
    is_word: np.ndarray | None = None
    is_ambiguous: np.ndarray | None = None
    is_other_unit: np.ndarray | None = None


@dataclass(frozen=True)
class NumberFormat(SparseRecord):
    """The marks, prefix, unit and digits of a column's numbers.

    >>> euros = NumberFormat(",", ".", "{} €", "({} €)", unit="€", digits=2)
    >>> euros.format(np.array([1234.5, -0.1499, -0.001]))
    ['1.234,50 €', '(0,15 €)', '0,00 €']

    Attributes:
        decimal: The decimal mark, or "" if nothing showed it. A point is then written.
        thousands: What stands between thousands, if anything does.
        positive: A positive number, with `{}` for its digits.
        negative: The same for a negative one.
        unit: The unit or currency in lower case, "" for none, or None if it isn't known.
        digits: How many follow the decimal mark, or None for as many as each number needs.
        is_trimmed: Whether zeros at the end of a fraction are left out.
        exponent: `e` or `E`, if every number has an exponent.
        width: The width to which zeros pad the whole part.
        truths: The words for 0 and 1, in a column of those.
    """

    decimal: str = ""
    thousands: str = ""
    positive: str = "{}"
    negative: str = "-{}"
    unit: str | None = ""
    digits: int | None = None
    is_trimmed: bool = False
    exponent: str = ""
    width: int = 0
    truths: tuple[str, ...] = ()

    @property
    def is_spelled(self) -> bool:
        """Whether its numbers have special formatting, such as separators or fixed digits."""
        return dataclasses.replace(self, unit="") not in (NumberFormat(), NumberFormat("."))

    def parse(
        self,
        column: "GridColumn",
        missing: frozenset[str] = frozenset(),
        mark: "Mark | None" = None,
    ) -> Parsed:
        """Read a column. Typed numbers are taken as they are.

        Args:
            column: The cells.
            missing: Words that mark a missing value, besides the usual ones.
            mark: The decimal mark for ambiguous cells, such as 1,234. By default the format's.
        """
        decimal, is_sure = mark or (self.decimal or ".", bool(self.decimal))
        if column.untyped is None:
            numbers = np.asarray(column.numbers, float)
            if column.unit is None or self.allows(column.unit):
                return Parsed(numbers, column.censored)
            return Parsed(numbers, column.censored, is_other_unit=np.abs(numbers) > 0)
        if decimal == "." and self.allows("") and (plain := column.plain(missing)) is not None:
            return Parsed(plain)
        (cells, index), written = column.scanned
        values = np.full(len(cells), np.nan)
        sides = np.zeros(len(cells), np.int8)
        is_word, is_ambiguous, is_other_unit = np.zeros((3, len(cells)), bool)
        for place, (cell, number) in enumerate(zip(cells, written, strict=True)):
            if missing and normalize(cell) in missing:
                continue
            if number is None:
                is_word[place] = normalize(cell) not in MISSING_VALUES
                continue
            values[place] = number.value(decimal)
            sides[place] = number.side
            is_ambiguous[place] = not is_sure and number.needs_thousands(decimal)
            is_other_unit[place] = values[place] != 0 and not self.allows(number.unit)
        problems = (is_word, is_ambiguous, is_other_unit)
        masks = [each[index] if each.any() else None for each in (sides, *problems)]
        return Parsed(column.with_typed(values[index]), *masks)

    def allows(self, unit: str) -> bool:
        """Tell whether this format accepts a number in `unit`, where "" means no unit."""
        if self.unit is None or unit == self.unit:
            return True
        if not unit:
            return self.unit not in _FRACTIONS
        return not self.unit and unit in CURRENCIES

    def format(self, numbers: np.ndarray) -> list[str]:
        """Write numbers as the column does. A missing one is empty."""
        return ["" if number != number else self._cell(number) for number in numbers.tolist()]

    def rounded(self, numbers: np.ndarray) -> np.ndarray:
        """Return numbers with the column's precision and type, for a file that has types."""
        if self.truths:
            return numbers > 0.5
        values = np.array([float(self._plain(number)) for number in numbers.tolist()])
        is_whole = self.digits == 0 and not self.exponent
        if is_whole and not (np.abs(values) > _LARGEST_WHOLE).any():
            return np.nan_to_num(values).astype(np.int64)
        return values

    def _plain(self, number: float) -> str:
        """Write a number to the format's precision, with a decimal point and no unit."""
        if self.digits is None:
            return repr(float(number)).removesuffix(".0")
        return f"{number:.{self.digits}{self.exponent or 'f'}}"

    def _clock(self, count: int, colons: int) -> str:
        parts = [f"{count // 60**power % 60:02}" for power in reversed(range(colons))]
        return ":".join([str(count // 60**colons).zfill(self.width), *parts])

    def _cell(self, number: float) -> str:
        if self.truths:
            return self.truths[number > 0.5]
        if self.unit and ":" in self.unit:
            return self._clock(max(round(number), 0), self.unit.count(":"))
        plain = self._plain(abs(number))
        pattern = self.negative if number < 0 and float(plain) else self.positive
        whole, point, fraction = plain.partition(".")
        if self.is_trimmed and fraction.isdecimal():
            fraction = fraction.rstrip("0")
        if whole.isdecimal() and self.thousands:
            whole = f"{int(whole):,}".replace(",", self.thousands)
        elif whole.isdecimal():
            whole = whole.zfill(self.width)
        mark = (self.decimal or point) if fraction else ""
        return pattern.replace("{}", whole + mark + fraction)
