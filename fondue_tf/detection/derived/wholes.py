"""Finds the columns that are one thing together: a one-hot category, or the shares of a whole."""

import re
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from fondue_tf.data.sampling import standardise
from fondue_tf.detection.derived.exactness import MOST_SLIPS
from fondue_tf.detection.derived.relations import FEWEST_ROWS
from fondue_tf.preprocessing.derived.base import (
    ColumnsByName,
    decimals_of,
    step_of,
)
from fondue_tf.preprocessing.derived.wholes import OneHot, Shares

# Shares stored with about six digits may miss their total by this fraction of it.
_SIX_DIGITS = 1e-4
# Shares are logged only if less than this share of their cells are 0. With more, too many of the
# logarithms would be that of the floor.
_MOST_ZEROS = 0.1


def find_one_hots(columns: ColumnsByName, include: Collection[str]) -> Iterator[OneHot]:
    """Yield the one-hot groups: binary columns that exclude each other beyond chance."""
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
    # How often each pair would be set together if they were independent.
    expected = seen * seen.T / np.maximum(present.T @ present, 1)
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
        # Unrelated flags, such as opposite symptoms, can exclude each other too. So a group in
        # which some rows have no flag set must also be a block of adjacent columns.
        is_block = np.ptp(group) < len(group) and (len(group) > 2 or len(set(stems[group])) == 1)
        if (is_complete or is_block) and np.triu(expected[np.ix_(group, group)], 1).sum() >= 15:
            free = [other for other in free if other not in group]
            sources = tuple(names[n] for n in group)
            stem = str(stems[group[0]])
            is_shared = stem and stem not in taken and len(set(stems[group])) == 1
            name = stem if is_shared else f"{sources[0]} to {sources[-1]}"
            taken.add(name)
            yield OneHot(name, sources, tuple(ends[each] for each in sources), is_complete)


def as_shares(columns: ColumnsByName, names: Sequence[str]) -> Shares | None:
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
    miss = np.quantile(np.abs(sums - total), 1 - MOST_SLIPS)
    rounding = np.sqrt(len(names)) * min(step, 0.2 * spread)
    allowed = max(rounding, _SIX_DIGITS * max(abs(total), spread * len(names)))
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
    """Return each column's noise precision, scaled to sum to 1, ignoring each row's offset."""
    count, width = centred.shape
    centred = centred - centred.mean(axis=1, keepdims=True)
    covariance = centred.T @ centred / count
    typical = np.median(np.diag(covariance))
    ridge = typical * (1e-6 if count > 2 * width else 0.1) * np.eye(width)
    covariance += ridge + 1e4 * typical  # The offset is a factor of any size.
    precisions = np.diag(np.linalg.inv(covariance))
    # The inverse covariance overestimates the noise when there are few columns, because they
    # predict the factors poorly. In that case, refine it by fitting the factors.
    for _ in range(30 if width <= 50 and count > 2 * width else 0):
        variances, axes = np.linalg.eigh(covariance * np.sqrt(np.outer(precisions, precisions)))
        is_noise = (variances < (1.1 + np.sqrt(width / count)) ** 2) | (
            np.arange(width) <= width / 2
        )
        parts = np.square(axes[:, is_noise])
        ratios = (parts.sum(axis=1) + 1e-9) / (parts @ np.abs(variances[is_noise]) + 1e-9)
        precisions = np.minimum(precisions * ratios, 1e4 / typical)
    return precisions / precisions.sum()
