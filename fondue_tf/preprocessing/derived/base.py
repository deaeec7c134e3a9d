"""What every rule between columns shares."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from fondue_tf.data.column_spec import TableColumn
from fondue_tf.records.base import Record

BROKEN = 10.0  # The `breach` of a row that breaks an all-or-nothing rule. Over 1 counts as broken.


ColumnsByName = dict[str, TableColumn]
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

    def reduce(self, columns: ColumnsByName) -> None:
        """Take out, or replace, the columns that the rule accounts for."""
        columns.pop(self.name, None)

    def restore(self, columns: ColumnsByName) -> None:
        """Undo `reduce`. A row that lacks a source gets a gap."""
        raise NotImplementedError

    def breach(self, columns: ColumnsByName) -> np.ndarray:
        """Return how far each row is from the rule, where up to 1 is rounding. A gap gives NaN."""
        raise NotImplementedError

    def solve(self, columns: ColumnsByName, free: Free, valid: Valid) -> None:
        """Move the `free` cells of the sources so that the rule holds, to `valid` values."""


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
