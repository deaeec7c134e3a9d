"""Finds the columns that one other column determines through a table, bands or a curve."""

from collections.abc import Iterator

import numpy as np

from fondue_tf.data.column_spec import TableColumn
from fondue_tf.data.privacy import LEAST_ROWS
from fondue_tf.data.sampling import rank_scores, some
from fondue_tf.data.strings import spell
from fondue_tf.detection.derived.exactness import holds
from fondue_tf.detection.derived.relations import FEWEST_ROWS, MANY_GAPS
from fondue_tf.preprocessing.derived.base import (
    ColumnsByName,
    decimals_of,
)
from fondue_tf.preprocessing.derived.lookups import Curve, Lookup

_MOST_BANDS = 30
_MOST_KNOTS = 100
_MOST_PAIRS = 300
_SCREENED_CELLS = 3e7
# The largest share of rows for which a rule may give no value because their key is rare.
_MOST_UNKNOWN = 0.1
_MOST_TURNS = 0.002  # The largest share of steps along a monotone curve that may go the wrong way.


def find_lookups(columns: ColumnsByName) -> Iterator[Lookup | Curve]:
    """Yield rules, the best first. Two columns that determine each other get a rule each way."""
    names = list(columns)
    values = np.array([column.numbers for column in columns.values()]).T
    sizes = np.array([len(np.unique(column[~np.isnan(column)])) for column in values.T])
    is_category = np.array([bool(column.levels) for column in columns.values()])
    is_few = is_category | (sizes <= _MOST_BANDS)
    pairs = _steady_pairs(values, is_few) + monotone_pairs(values, np.flatnonzero(~is_few))
    # If two columns determine each other, prefer as the source the one with fewer missing values,
    # then a category, then the earlier one.
    gaps = np.isnan(values).mean(axis=0) > MANY_GAPS
    is_coarse = {(x, y): sizes[y] < 0.7 * sizes[x] for x, y in pairs}
    for x, y in sorted(pairs, key=lambda p: (not is_coarse[p], gaps[p[0]], ~is_category[p[0]], p)):
        rows = ~np.isnan(values[:, x] + values[:, y])
        if rows.sum() < max(FEWEST_ROWS, (1 - MANY_GAPS) * np.sum(~np.isnan(values[:, y]))):
            continue
        source, target = (TableColumn(values[rows, n], columns[names[n]].levels) for n in (x, y))
        rules: list[Lookup | Curve | None] = []
        if not is_few[y] and not is_category[x]:
            rules.append(_curve(names[y], names[x], source.numbers, target.numbers))
        elif not is_category[x]:
            rules.append(_bands(names[y], names[x], source.numbers, target))
        if is_category[x] or (is_few[x] and sizes[x] == sizes[y]):
            rules.append(_table(names[y], names[x], source, target))
        pair = {names[x]: source, names[y]: target}
        for rule in filter(None, rules):
            if np.isnan(rule.breach(pair)).mean() < _MOST_UNKNOWN and holds(rule, pair):
                yield rule
                break


def _steady_pairs(values: np.ndarray, is_few: np.ndarray) -> list[tuple[int, int]]:
    """Return the column pairs (x, y) in which y seldom changes when rows are sorted by x."""
    targets, pairs = np.flatnonzero(is_few), []
    count = max(int(_SCREENED_CELLS / values.shape[1] / max(len(targets), 1)), 60)
    values = values[some(len(values), count)].astype(np.float32)
    few = np.ascontiguousarray(values[:, targets])

    def changes(ordered: np.ndarray) -> np.ndarray:
        return np.count_nonzero(np.abs(ordered[1:] - ordered[:-1]) > 0, axis=0) / len(ordered)

    shuffled = np.random.default_rng(0).permutation(len(values))
    usual = changes(few[shuffled]) + 1e-9
    for source, column in enumerate(values[shuffled].T):
        order = shuffled[np.argsort(column, kind="stable")[: np.sum(~np.isnan(column))]]
        if len(order) >= FEWEST_ROWS:
            ratios = np.where(usual * len(order) > 10, changes(few[order]) / usual, 1)
            pairs += [(ratios[n], source, targets[n]) for n in np.flatnonzero(ratios < 0.3)]
    return [(x, y) for _, x, y in sorted(pairs) if x != y][:_MOST_PAIRS]


def monotone_pairs(values: np.ndarray, numeric: np.ndarray) -> list[tuple[int, int]]:
    """Return the pairs of numeric columns that have the strongest rank correlations."""
    if len(numeric) < 2:
        return []
    scores, present = rank_scores(values[:, numeric]), ~np.isnan(values[:, numeric]) + 0.0
    alike = np.abs(scores.T @ scores) / np.maximum(present.T @ present, 1) - 2 * np.eye(
        len(numeric)
    )
    best = np.argsort(-alike, axis=1)[:, :2]
    pairs = [(-alike[x, y], x, y) for x, ys in enumerate(best) for y in ys if alike[x, y] > 0.9]
    found = {(numeric[x], numeric[y]) for _, x, y in sorted(pairs)[: _MOST_PAIRS // 3]}
    return sorted(found | {(y, x) for x, y in found})


def _curve(name: str, source: str, x: np.ndarray, y: np.ndarray) -> Curve | None:
    sign = np.sign(y[x > np.median(x)].sum() - y.mean() * np.sum(x > np.median(x))) or 1
    order = np.lexsort((sign * y, x))
    # Rounding makes ties, but it never makes a monotone function turn back.
    if np.mean(np.diff(sign * y[order]) < 0) > _MOST_TURNS or len(x) < 10 * LEAST_ROWS:
        return None
    along = (1 - np.cos(np.linspace(0, np.pi, _MOST_KNOTS))) / 2  # closer together in the tails
    ends = np.unique((along * (len(x) // LEAST_ROWS)).astype(int))[1:-1] * LEAST_ROWS
    knots, results = (
        np.array([float(f"{run.mean():.7g}") for run in np.split(np.sort(each), ends)])
        for each in (x, sign * y)
    )
    return Curve(
        name, (source,), tuple(knots.tolist()), tuple((sign * results).tolist()), decimals_of(y)
    )


def _bands(name: str, source: str, x: np.ndarray, y: TableColumn) -> Lookup | None:
    distinct, counts = np.unique(y.numbers, return_counts=True)
    if not 1 < len(distinct) <= _MOST_BANDS:
        return None
    order = np.argsort([np.median(x[y.numbers == value]) for value in distinct])
    ends, ordered = np.cumsum(counts[order])[:-1], np.sort(x)
    below, above = ordered[ends - 1], ordered[ends]
    # If a source with many values has the same value on both sides of a cut, it was rounded after
    # the bands were assigned.
    values = np.unique(x)
    is_split = (below == above).any() and len(values) > 8 * len(distinct)
    step = np.diff(values).min() if len(values) > 1 else 0
    is_high = np.searchsorted(ordered, above, "right") - ends > ends - np.searchsorted(
        ordered, below
    )
    middles = np.where(
        below < above, (below + above) / 2, below + np.where(is_high, -step, step) / 2
    )
    cuts = [_between(*each) for each in zip(middles, np.maximum(above - below, step), strict=True)]
    results, levels = _results(distinct[order], counts[order], y.levels)
    tolerance = float(f"{step:.2g}") * is_split
    return Lookup(name, (source,), (), tuple(cuts), results, levels, float(tolerance))


def _between(middle: float, gap: float) -> float:
    """Return the number with the fewest digits inside a gap, given its middle and width."""
    shorter = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
    return next(near for near in shorter if abs(near - middle) <= 0.49 * gap)


def _table(name: str, source: str, x: TableColumn, y: TableColumn) -> Lookup | None:
    keys, commonest, counts = [], [], []
    for key in np.unique(x.numbers):
        found, sizes = np.unique(y.numbers[x.numbers == key], return_counts=True)
        if sizes.sum() >= LEAST_ROWS:
            keys.append(x.levels[int(key)] if x.levels else spell(key))
            commonest.append(found[sizes.argmax()])
            counts.append(sizes.max())
    results, levels = _results(np.array(commonest), np.array(counts), y.levels)
    is_fixed = keys and sum(counts) > 0.9 * len(x.numbers)
    return Lookup(name, (source,), tuple(keys), (), results, levels) if is_fixed else None


def _results(
    values: np.ndarray, counts: np.ndarray, levels: tuple[str, ...]
) -> tuple[tuple[float | None, ...], tuple[str, ...]]:
    """Return a lookup's results, with None for each rare one, and the levels that remain."""
    is_common = counts >= LEAST_ROWS
    if levels:
        used = np.unique(values[is_common]).astype(int)
        values, levels = np.searchsorted(used, values), tuple(levels[code] for code in used)
    return tuple(float(v) if ok else None for v, ok in zip(values, is_common, strict=True)), levels
