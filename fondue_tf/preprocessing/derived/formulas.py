"""Columns that are a formula of others: sums, means, other units, products and ratios."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fondue_tf.data.column_spec import TableColumn
from fondue_tf.errors import listing
from fondue_tf.preprocessing.derived.base import (
    ColumnsByName,
    Free,
    Rule,
    Valid,
    rounded,
    step_of,
)


@dataclass(frozen=True)
class Formula(Rule):
    """A weighted sum plus `constant`, or a product of powers times `constant`.

    Attributes:
        decimals: The number of decimals to which the result is rounded, or None.
        steps: The rounding step of each source, such as 0.01, or 0.
        tolerance: How much further off than by rounding it may be. For a product, this is a share
            of its value.
    """

    weights: tuple[float, ...]
    constant: float
    is_product: bool
    decimals: int | None
    steps: tuple[float, ...]
    tolerance: float = 0.0

    @property
    def words(self) -> str:
        terms, constant = list(zip(self.weights, self.sources, strict=True)), f"{self.constant:.6g}"
        if self.is_product:
            parts = [
                f"{'×' if w > 0 else '/'} {name}" + (f"^{abs(w):.4g}" if abs(w) != 1 else "")
                for w, name in sorted(terms, key=lambda term: term[0] < 0)
            ]
            return " ".join([constant, *parts]).removeprefix("1 × ")
        if len(terms) > 1 and len(set(self.weights)) == 1 and not self.constant:
            for word, weight in (("sum", 1), ("mean", 1 / len(terms))):
                if self.weights[0] == weight:
                    return f"the {word} of {listing(self.sources, 12)}"
        parts = [
            ("+ " if w > 0 else "− ") + (f"{abs(w):.6g} × " if abs(w) != 1 else "") + name
            for w, name in terms
        ]
        return " ".join([constant, *parts] if self.constant else parts).removeprefix("+ ")

    def evaluate(self, columns: ColumnsByName) -> np.ndarray:
        """Return the formula's value in each row, without rounding."""
        table = self._table(columns)
        if not self.is_product:
            return table @ self.weights + self.constant
        with np.errstate(all="ignore"):
            result = self.constant * np.prod(table ** np.array(self.weights), axis=1)
        return np.where(np.isfinite(result), result, np.nan)

    def restore(self, columns: ColumnsByName) -> None:
        columns[self.name] = TableColumn(rounded(self.evaluate(columns), self.decimals))

    def breach(self, columns: ColumnsByName) -> np.ndarray:
        misses, rounding, unit = self._misses(columns)
        return misses / (rounding + self.tolerance * unit)

    def solve(self, columns: ColumnsByName, free: Free, valid: Valid) -> None:
        left, wanted = sum(free[name] * 1 for name in self.sources), columns[self.name].numbers
        for name, weight in zip(self.sources, self.weights, strict=True):
            numbers, found = columns[name].numbers, self.evaluate(columns)
            with np.errstate(all="ignore"):  # The free sources share the correction equally.
                moved = numbers + (wanted - found) / (weight * left)
                if self.is_product:
                    moved = numbers * (wanted / found) ** (1 / (weight * left))
            rows, left = free[name] & np.isfinite(moved), left - free[name]
            numbers[rows] = valid(name, moved[rows])

    def with_tolerance(self, columns: ColumnsByName) -> Self:
        """Return the rule with twice the tolerance that 99.5% of these rows need."""
        misses, rounding, unit = self._misses(columns)
        excess = np.nan_to_num((misses - rounding) / unit, posinf=0)
        return replace(self, tolerance=float(f"{max(2 * np.quantile(excess, 0.995), 1e-300):.2g}"))

    def _misses(self, columns: ColumnsByName) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each row's error, the error that rounding allows, and the unit of `tolerance`."""
        expected, sizes = self.evaluate(columns), np.abs(self._table(columns))
        slopes, unit = np.abs(self.weights), np.ones(len(expected))
        if self.is_product:
            unit = np.abs(expected) + 1e-100
            slopes = slopes * unit[:, None] / np.where(sizes > 0, sizes, np.nan)
        # The sources may have been stored in single precision, or with six digits.
        rounding = np.sum(slopes * (np.array(self.steps) / 2 + 1e-5 * sizes), axis=1)
        misses = np.abs(columns[self.name].numbers - expected)
        return misses, rounding + step_of(self.decimals) / 2, unit

    def _table(self, columns: ColumnsByName) -> np.ndarray:
        return np.stack([columns[name].numbers for name in self.sources], axis=1, dtype=float)
