"""Columns that one other column determines without a formula: bands, codes, monotone curves."""

from dataclasses import dataclass

import numpy as np

from fondue_tf.data.column_spec import TableColumn
from fondue_tf.preprocessing.derived.base import (
    BROKEN,
    ColumnsByName,
    Free,
    Rule,
    Valid,
    rounded,
    step_of,
)


@dataclass(frozen=True)
class Lookup(Rule):
    """A value for each level of the source, or for each band of it.

    Attributes:
        keys: The source's levels, or nothing for bands.
        cuts: The ends of the bands.
        results: The value for each key or band. It is None where too few rows had it.
        levels: The column's categories, among which `results` are positions, if it has any.
        tolerance: How far rounding may have moved a source value across a cut.
    """

    keys: tuple[str, ...]
    cuts: tuple[float, ...]
    results: tuple[float | None, ...]
    levels: tuple[str, ...]
    tolerance: float = 0.0

    @property
    def words(self) -> str:
        if self.keys:
            return f"one value for each value of {self.sources[0]}"
        return f"bands of {self.sources[0]}, cut at {', '.join(f'{c:.6g}' for c in self.cuts)}"

    def restore(self, columns: ColumnsByName) -> None:
        columns[self.name] = TableColumn(self._results(columns, 0), self.levels)

    def breach(self, columns: ColumnsByName) -> np.ndarray:
        own = columns[self.name]
        found = own.coded_as(self.levels) if self.levels else own.numbers
        low, high = (self._results(columns, side * self.tolerance) for side in (-1, 1))
        is_right = np.isclose(found, low, 1e-6, 0) | np.isclose(found, high, 1e-6, 0)
        return np.where(np.isnan(own.numbers + low + high), np.nan, BROKEN * ~is_right)

    def solve(self, columns: ColumnsByName, free: Free, valid: Valid) -> None:
        own, source, name = columns[self.name], columns[self.sources[0]], self.sources[0]
        if source.levels:  # A category is only ever filled with a level that fits.
            return
        found = own.coded_as(self.levels) if self.levels else own.numbers
        cuts = np.array([-np.inf, *self.cuts, np.inf])
        for place, result in enumerate(self.results):
            rows = free[name] & (found == result)
            if self.keys:
                source.numbers[rows] = float(self.keys[place])
            elif rows.any():
                # The nearest valid value may be across the cut, so go further in until it isn't.
                low, high = cuts[place : place + 2]
                reach = min(high - low, np.ptp(self.cuts) or abs(self.cuts[0]) or 1) / 2
                for margin in reach * 0.5 ** np.arange(12)[::-1]:
                    rows &= ~((low < source.numbers) & (source.numbers <= high))
                    inside = source.numbers[rows].clip(low + margin, high - margin)
                    source.numbers[rows] = valid(name, inside)

    def _results(self, columns: ColumnsByName, shift: float) -> np.ndarray:
        source = columns[self.sources[0]]
        if self.keys:
            index = np.nan_to_num(source.coded_as(self.keys), nan=-1).astype(int)
        else:
            index = np.searchsorted(self.cuts, source.numbers + shift)
            index[np.isnan(source.numbers)] = -1
        return np.array([*self.results, None], float)[index]


@dataclass(frozen=True)
class Curve(Rule):
    """A monotone, piecewise-linear function of the source. Each knot is a mean of several rows."""

    knots: tuple[float, ...]
    results: tuple[float, ...]
    decimals: int | None

    @property
    def words(self) -> str:
        return (
            f"{'rises' if self.results[-1] > self.results[0] else 'falls'} with {self.sources[0]}"
        )

    def restore(self, columns: ColumnsByName) -> None:
        values = np.interp(columns[self.sources[0]].numbers, self.knots, self.results)
        columns[self.name] = TableColumn(rounded(values, self.decimals))

    def solve(self, columns: ColumnsByName, free: Free, valid: Valid) -> None:
        sign, (name,) = np.sign(self.results[-1] - self.results[0]), self.sources
        wanted = sign * columns[self.name].numbers[free[name]]
        solved = np.interp(wanted, sign * np.array(self.results), self.knots)
        columns[name].numbers[free[name]] = valid(name, solved)

    def breach(self, columns: ColumnsByName) -> np.ndarray:
        """Count the knots between the column's place on the curve and its source's."""
        sign, places = np.sign(self.results[-1] - self.results[0]), np.arange(len(self.knots))
        expected = np.interp(columns[self.sources[0]].numbers, self.knots, places)
        values, slack = sign * columns[self.name].numbers, step_of(self.decimals)
        low, high = (
            np.interp(values + shift, sign * np.array(self.results), places)
            for shift in (-slack, slack)
        )
        return np.abs(expected - np.clip(expected, low, high)) / 2
