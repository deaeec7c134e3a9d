"""A column that is the logarithm of another."""

import math
from dataclasses import dataclass

import numpy as np

from fondue_tf.data.column_spec import TableColumn
from fondue_tf.preprocessing.derived.base import ColumnsByName, Free, Rule, Valid, rounded, step_of

_SINGLE_PRECISION = 1e-5  # The relative error of a number that was stored with six digits.


@dataclass(frozen=True)
class Logarithm(Rule):
    """The logarithm of the source plus `shift`.

    Attributes:
        decimals: The number of decimals to which the result is rounded, or None.
        step: The rounding step of the source, such as 0.01, or 0.
    """

    base: float
    shift: float
    decimals: int | None
    step: float

    @property
    def words(self) -> str:
        base = "" if self.base == math.e else f" to base {self.base:g}"
        return f"the logarithm{base} of {'1 + ' * bool(self.shift)}{self.sources[0]}"

    def restore(self, columns: ColumnsByName) -> None:
        logs = self._logs(columns[self.sources[0]].numbers)
        columns[self.name] = TableColumn(rounded(logs, self.decimals))

    def breach(self, columns: ColumnsByName) -> np.ndarray:
        source = columns[self.sources[0]].numbers
        expected = self._logs(source)
        rounding = self._logs(source + self.step / 2) - expected
        rounding = np.fmax(rounding, expected - self._logs(source - self.step / 2))
        # Allow a whole step, not half, since some programs truncate instead of rounding.
        allowed = rounding + step_of(self.decimals) + _SINGLE_PRECISION * (1 + np.abs(expected))
        return np.abs(columns[self.name].numbers - expected) / allowed

    def solve(self, columns: ColumnsByName, free: Free, valid: Valid) -> None:
        name = self.sources[0]
        solved = self.base ** columns[self.name].numbers[free[name]] - self.shift
        columns[name].numbers[free[name]] = valid(name, solved)

    def _logs(self, numbers: np.ndarray) -> np.ndarray:
        shifted = np.asarray(numbers, float) + self.shift
        return np.log(np.where(shifted > 0, shifted, np.nan)) / np.log(self.base)
