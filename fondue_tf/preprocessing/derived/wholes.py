"""Columns that are one thing together: a one-hot category, or the shares of a whole."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fondue_tf.data.sampling import standardise
from fondue_tf.errors import listing
from fondue_tf.preprocessing.derived.base import (
    BROKEN,
    FEWEST_ROWS,
    Columns,
    Free,
    Rule,
    Valid,
    Values,
    decimals_of,
    rounded,
    step_of,
)

_NO_COLUMN = "(none)"  # the level of the rows in which no column is set
_MOST_ZEROS = 0.1  # of the cells. With more, logarithms would be mostly their floor.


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

    def reduce(self, columns: Columns) -> None:
        flags = self._flags(columns)
        for name in self.sources:
            del columns[name]
        count, codes = np.nansum(flags, axis=1), np.nan_to_num(flags).argmax(axis=1)
        is_none = (flags.sum(axis=1) == 0) & (not self.is_complete)
        codes = np.select([count == 1, is_none], [codes, len(self.sources)], np.nan)
        columns[self.name] = Values(codes, self.sources + (_NO_COLUMN,) * (not self.is_complete))

    def restore(self, columns: Columns) -> None:
        codes = columns.pop(self.name).numbers
        for code, (name, (off, on)) in enumerate(zip(self.sources, self.values, strict=True)):
            columns[name] = Values(np.select([codes == code, codes >= 0], [on, off], np.nan))

    def breach(self, columns: Columns) -> np.ndarray:
        count = self._flags(columns).sum(axis=1)
        return np.where(
            np.isnan(count), np.nan, BROKEN * ((count > 1) | (count < self.is_complete))
        )

    def _flags(self, columns: Columns) -> np.ndarray:
        table = np.stack([columns[name].numbers for name in self.sources], axis=1)
        return np.where(np.isnan(table), np.nan, table > np.mean(self.values, axis=1))


def find_one_hots(columns: Columns, include: Collection[str]) -> Iterator[OneHot]:
    """Yield the groups of two-valued columns that are never set together, unless by chance."""
    ends: dict[str, tuple[float, float]] = {}
    for name, (numbers, levels, _) in columns.items():
        if not levels and name not in include and len(np.unique(numbers[:50])) <= 3:
            distinct = np.unique(numbers[~np.isnan(numbers)])
            ends |= {name: (float(distinct[0]), float(distinct[1]))} if len(distinct) == 2 else {}
    if len(names := list(ends)) < 2:
        return
    table = np.array([columns[name].numbers for name in names]).T
    flags = np.equal(table, [ends[name][1] for name in names]).astype(np.float32)
    present = (~np.isnan(table)).astype(np.float32)
    together, seen = flags.T @ flags, flags.T @ present
    expected = seen * seen.T / np.maximum(present.T @ present, 1)  # were they independent
    stems = np.array([re.sub(r"[_.:=][^_.:=]*$", "", name) for name in names])
    free, taken = np.argsort(-flags.sum(axis=0), kind="stable").tolist(), set(columns)
    while free:
        group = [free.pop(0)]
        for other in [other for other in free if not together[group[0], other]]:
            is_akin = stems[other] == stems[group[0]] or expected[group, other].sum() >= 5
            if is_akin and not together[group, other].any():
                group.append(other)
        group.sort()
        count = flags[:, group].sum(axis=1)[present[:, group].all(axis=1)]
        is_complete = bool(len(count) and count.all())
        # Opposite symptoms are never set together either, but nobody writes them as one block.
        is_block = np.ptp(group) < len(group) and (len(group) > 2 or len(set(stems[group])) == 1)
        if (is_complete or is_block) and np.triu(expected[np.ix_(group, group)], 1).sum() >= 15:
            free = [other for other in free if other not in group]
            sources = tuple(names[n] for n in group)
            stem = str(stems[group[0]])
            is_shared = stem and stem not in taken and len(set(stems[group])) == 1
            name = stem if is_shared else f"{sources[0]} to {sources[-1]}"
            taken.add(name)
            yield OneHot(name, sources, tuple(ends[each] for each in sources), is_complete)


@dataclass(frozen=True)
class Shares(Rule):
    """Columns that add up to `total`, of which `name` is what the others leave.

    Each share is divided by the sum of all, so it has the noise of all. Their logarithms have it as
    one offset for each row, which is taken out. It is weighted so that the noise of the other
    columns is independent again, and so needs no latent.

    Attributes:
        floor: What a 0 is read as, or None if the values are used without logarithms.
        centres: The typical logarithm of each source, and last of `name`.
        weights: Their parts in the offset.
        decimals: Those to which the shares were rounded, or None.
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

    def reduce(self, columns: Columns) -> None:
        table = self._table(columns)
        logs = (
            table if self.floor is None else np.log(np.maximum(table, self.floor))
        ) - self.centres
        weight = np.maximum(~np.isnan(logs) @ np.array(self.weights), 1e-300)
        logs -= (np.nan_to_num(logs) @ self.weights / weight)[:, None]
        columns.pop(self.name, None)
        columns |= {name: Values(logs[:, n]) for n, name in enumerate(self.sources)}

    def restore(self, columns: Columns) -> None:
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
        columns |= {name: Values(table[:, n]) for n, name in enumerate((*self.sources, self.name))}

    def solve(self, columns: Columns, free: Free, valid: Valid) -> None:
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

    def breach(self, columns: Columns) -> np.ndarray:
        return np.abs(self._table(columns).sum(axis=1) - self.total) / self.tolerance

    def _table(self, columns: Columns) -> np.ndarray:
        table = np.stack([columns[name].numbers for name in self.sources], axis=1).astype(float)
        last = columns[self.name].numbers if self.name in columns else np.nan
        last = np.where(np.isnan(last), self.total - table.sum(axis=1), last)
        return np.column_stack([table, last])


def as_shares(columns: Columns, names: Sequence[str]) -> Shares | None:
    """Return the rule of some columns, if their sum is constant."""
    if len(names) < 3:
        return None
    table = np.array([columns[name].numbers for name in names]).T
    table = table[~np.isnan(table).any(axis=1)]
    if len(table) < FEWEST_ROWS:
        return None
    sums, step = table.sum(axis=1), step_of(decimals := decimals_of(table.ravel()))
    total, spread = float(f"{np.median(sums):.5g}"), np.median(table.std(axis=0))
    total = 0.0 if abs(total) < 1e-4 * spread else total
    miss = np.quantile(np.abs(sums - total), 0.98)
    allowed = np.sqrt(len(names)) * max(0.01 * spread, min(step, 0.2 * spread))
    if not miss < allowed < np.inf or not np.isfinite(table.var()):
        return None
    if len(table) > 2 * len(names) and np.linalg.svdvals(standardise(table))[-2] < 1e-3:
        return None  # Some of the columns have a rule of their own.
    floor = None
    if table.min() >= 0 and np.mean(table == 0) < _MOST_ZEROS:
        floor = step / 2 or float(f"{np.quantile(table[table > 0], 0.001) / 10:.1g}")
        table = np.log(np.maximum(table, floor))
    centres = table.mean(axis=0)
    weights = _precisions(table - centres)
    last = int(weights.argmin())
    # This reflects the direction of the offset onto the last column, in units of the noise.
    part = np.sqrt(weights[last]) / (1 + np.sqrt(weights[last]))
    weights = (1 - part) * weights + part * (np.arange(len(names)) == last)
    order = [*np.delete(np.arange(len(names)), last), last]
    tolerance = float(f"{2 * miss + step / 2 + 1e-4 * max(abs(total), spread):.2g}")
    typical, parts = (tuple(each[order].tolist()) for each in (centres, weights))
    sources = tuple(names[n] for n in order[:-1])
    return Shares(names[last], sources, total, tolerance, floor, typical, parts, decimals)


def _precisions(centred: np.ndarray) -> np.ndarray:
    """Return one over each column's own noise, with a sum of 1, whatever each row's offset is."""
    count, width = centred.shape
    centred = centred - centred.mean(axis=1, keepdims=True)
    covariance = centred.T @ centred / count
    typical = np.median(np.diag(covariance))
    ridge = typical * (1e-6 if count > 2 * width else 0.1) * np.eye(width)
    covariance += ridge + 1e4 * typical  # The offset is a factor of any size.
    precisions = np.diag(np.linalg.inv(covariance))
    # Among few columns, the others predict the factors too poorly for that. So fit the factors.
    for _ in range(30 if width <= 50 and count > 2 * width else 0):
        variances, axes = np.linalg.eigh(covariance * np.sqrt(np.outer(precisions, precisions)))
        is_noise = (variances < (1.1 + np.sqrt(width / count)) ** 2) | (
            np.arange(width) <= width / 2
        )
        parts = np.square(axes[:, is_noise])
        ratios = (parts.sum(axis=1) + 1e-9) / (parts @ np.abs(variances[is_noise]) + 1e-9)
        precisions = np.minimum(precisions * ratios, 1e4 / typical)
    return precisions / precisions.sum()
