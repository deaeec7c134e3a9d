"""Columns that are one thing together: a one-hot category, or the shares of a whole."""

from dataclasses import dataclass

import numpy as np

from fondue_tf.data.column_spec import TableColumn
from fondue_tf.errors import listing
from fondue_tf.preprocessing.derived.base import (
    BROKEN,
    ColumnsByName,
    Free,
    Rule,
    Valid,
    rounded,
)

_NO_COLUMN = "(none)"  # the level of the rows in which no column is set


@dataclass(frozen=True)
class OneHot(Rule):
    """Columns of which at most one is set in a row. They become the category `name`.

    Attributes:
        values: Each column's value when it isn't set, and when it is.
        is_complete: Whether one is always set.
    """

    values: tuple[tuple[float, float], ...]
    is_complete: bool

    @property
    def words(self) -> str:
        return f"one category, of the one-hot columns {listing(self.sources, 12)}"

    def reduce(self, columns: ColumnsByName) -> None:
        flags = self._flags(columns)
        for name in self.sources:
            del columns[name]
        count, codes = np.nansum(flags, axis=1), np.nan_to_num(flags).argmax(axis=1)
        is_none = (flags.sum(axis=1) == 0) & (not self.is_complete)
        codes = np.select([count == 1, is_none], [codes, len(self.sources)], np.nan)
        columns[self.name] = TableColumn(
            codes, self.sources + (_NO_COLUMN,) * (not self.is_complete)
        )

    def restore(self, columns: ColumnsByName) -> None:
        codes = columns.pop(self.name).numbers
        for code, (name, (off, on)) in enumerate(zip(self.sources, self.values, strict=True)):
            columns[name] = TableColumn(np.select([codes == code, codes >= 0], [on, off], np.nan))

    def breach(self, columns: ColumnsByName) -> np.ndarray:
        count = self._flags(columns).sum(axis=1)
        return np.where(
            np.isnan(count), np.nan, BROKEN * ((count > 1) | (count < self.is_complete))
        )

    def _flags(self, columns: ColumnsByName) -> np.ndarray:
        table = np.stack([columns[name].numbers for name in self.sources], axis=1)
        return np.where(np.isnan(table), np.nan, table > np.mean(self.values, axis=1))


@dataclass(frozen=True)
class Shares(Rule):
    """Columns that add up to `total`, of which `name` is what the others leave.

    Each share was divided by the row's total, so it carries the noise of every column. In
    logarithms that is one offset for each row, which is subtracted. The offset is a weighted mean,
    chosen so that the remaining columns' noise is independent again and needs no latent.

    Attributes:
        floor: What a 0 is read as, or None if the values are used without logarithms.
        centres: The typical logarithm of each source, and last of `name`.
        weights: The weight of each of those columns in the offset.
        decimals: The number of decimals to which the shares were rounded, or None.
    """

    total: float
    tolerance: float
    floor: float | None
    centres: tuple[float, ...]
    weights: tuple[float, ...]
    decimals: int | None = None

    @property
    def words(self) -> str:
        return f"what {listing(self.sources, 12)} leave of {self.total:.6g}, all modelled as shares"

    def reduce(self, columns: ColumnsByName) -> None:
        table = self._table(columns)
        logs = (
            table if self.floor is None else np.log(np.maximum(table, self.floor))
        ) - self.centres
        weight = np.maximum(~np.isnan(logs) @ np.array(self.weights), 1e-300)
        logs -= (np.nan_to_num(logs) @ self.weights / weight)[:, None]
        columns.pop(self.name, None)
        columns |= {name: TableColumn(logs[:, n]) for n, name in enumerate(self.sources)}

    def restore(self, columns: ColumnsByName) -> None:
        logs = np.stack([columns[name].numbers for name in self.sources], axis=1)
        last = -(logs @ self.weights[:-1]) / self.weights[-1]
        table = np.column_stack([logs, last]) + self.centres
        if self.floor is None:
            table += (self.total - table.sum(axis=1, keepdims=True)) / table.shape[1]
        else:
            table = np.exp(table - table.max(axis=1, keepdims=True))
            table *= table * self.total > 1.2 * self.floor * table.sum(axis=1, keepdims=True)
            table *= self.total / table.sum(axis=1, keepdims=True)
        table = self._rounded(table)
        columns |= {
            name: TableColumn(table[:, n]) for n, name in enumerate((*self.sources, self.name))
        }

    def solve(self, columns: ColumnsByName, free: Free, valid: Valid) -> None:
        names, table = (*self.sources, self.name), self._table(columns)
        is_free = np.column_stack([free[name] for name in names])
        parts = is_free * (1.0 if self.floor is None else table + self.floor)
        parts /= np.maximum(parts.sum(axis=1, keepdims=True), 1e-300)
        moves = parts * (self.total - table.sum(axis=1, keepdims=True))
        solved = self._rounded(is_free * (table + moves).clip(None if self.floor is None else 0))
        for name, each in zip(names, solved.T, strict=True):
            columns[name].numbers[free[name]] = each[free[name]]

    def _rounded(self, table: np.ndarray) -> np.ndarray:
        """Round the running sums, so that the rounded shares still add up."""
        sums = rounded(table.cumsum(axis=1), self.decimals)
        return rounded(np.diff(sums, axis=1, prepend=0), self.decimals)

    def breach(self, columns: ColumnsByName) -> np.ndarray:
        return np.abs(self._table(columns).sum(axis=1) - self.total) / self.tolerance

    def _table(self, columns: ColumnsByName) -> np.ndarray:
        table = np.stack([columns[name].numbers for name in self.sources], axis=1).astype(float)
        last = columns[self.name].numbers if self.name in columns else np.nan
        last = np.where(np.isnan(last), self.total - table.sum(axis=1), last)
        return np.column_stack([table, last])
