"""What every rule between columns shares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fondue_tf.data.strings import match_levels
from fondue_tf.records.base import Record

FEWEST_ROWS = 20  # for a rule to be no accident
MANY_GAPS = 0.25  # of a column. Of two that fix each other, one with more is set aside.
BROKEN = 10.0  # how far a row is said to break a rule that either holds or doesn't


class Values(NamedTuple):
    """A column. A gap is NaN, and the numbers of a category are positions among its `levels`."""

    numbers: np.ndarray
    levels: tuple[str, ...] = ()
    censored: np.ndarray | None = None

    def coded_as(self, levels: Sequence[str]) -> np.ndarray:
        """Return each row's position among other levels, which is NaN if it has none."""
        if self.levels:
            labels, index = self.levels, np.nan_to_num(self.numbers, nan=-1).astype(int)
        else:  # A column of 1, 2 and 3+ reads as numbers in a file that has no 3+.
            distinct, index = np.unique(self.numbers, return_inverse=True)
            labels = tuple(map(spell, distinct))
        return np.array([*match_levels(labels, levels), None], float)[index]


Columns = dict[str, Values]
Free = Mapping[str, np.ndarray]  # for each column, the rows in which it may change
Valid = Callable[[str, np.ndarray], np.ndarray]  # gives the nearest values that a column can hold


@dataclass(frozen=True)
class Rule(Record):
    """How the column `name` follows from the columns `sources`."""

    name: str
    sources: tuple[str, ...]

    @property
    def words(self) -> str:
        """The rule, for a reader."""
        raise NotImplementedError

    def reduce(self, columns: Columns) -> None:
        """Take out, or replace, the columns that the rule accounts for."""
        columns.pop(self.name, None)

    def restore(self, columns: Columns) -> None:
        """Undo `reduce`. A row that lacks a source gets a gap."""
        raise NotImplementedError

    def breach(self, columns: Columns) -> np.ndarray:
        """Return how far each row is from the rule, where up to 1 is rounding. A gap gives NaN."""
        raise NotImplementedError

    def solve(self, columns: Columns, free: Free, valid: Valid) -> None:
        """Move the `free` cells of the sources so that the rule holds, to `valid` values."""


def spell(number: float) -> str:
    """Write a number in full, without a needless `.0`."""
    return repr(float(number)).removesuffix(".0")


def decimals_of(values: np.ndarray) -> int | None:
    """Return the number of decimals to which the values were rounded, or None if they weren't."""
    values = values[np.isfinite(values)][:500]
    for decimals in range(7):
        scaled = values * 10.0**decimals
        if (np.abs(scaled - np.rint(scaled)) < 1e-4).all():
            return decimals if scaled.any() and np.rint(scaled).any() else None
    return None


def step_of(decimals: int | None) -> float:
    """Return the distance between rounded values."""
    return 0.0 if decimals is None else 10.0**-decimals


def rounded(values: np.ndarray, decimals: int | None) -> np.ndarray:
    """Round as a column was, with halves upwards as in a spreadsheet."""
    if decimals is None:
        return values
    return np.floor(values * 10.0**decimals + 0.5 + 1e-9) / 10.0**decimals
