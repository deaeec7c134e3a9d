"""Finds the rows that are copies of others, so that they can be held out together."""

import numpy as np

from fondue_tf.data.blocks import blocks, chunks
from fondue_tf.data.sampling import excerpt, some, standardise

_LEAST_SHARE = 0.02  # The smallest share of rows that must be copies. Fewer change no answer.
_FEWEST_DISTINCT = 30  # With fewer distinct rows, a pattern of repeats could be chance.
_QUERIES = 200
_REFERENCES = 5_000
# A row is a near miss of another if they differ in less than this share of the cells in which two
# random rows differ.
_CLOSE = 0.3
_MOST_COMPARED = 30_000  # The most rows searched for near copies, as every pair is compared.
# The smallest share of rows that must have a near copy. With fewer, the gap in the distances could
# be chance.
_LEAST_TWINNED = 0.08
# A row with more near copies than this is in a tight cluster, which is real structure.
_MOST_TWINS = 20
# Near copies are sought only in a table with at least this many columns of many distinct values.
_FEWEST_FINE = 3
_MOST_GAPS = 0.25  # The largest share of missing values in a row that is compared.
_GAP = 2.0  # Near copies are this many times closer than any other rows.


def originals(inputs: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return each row's original, or the row itself. Rows equal by chance aren't copies."""
    _, first, kind, counts = np.unique(_hashes(inputs, rows), True, True, True)
    if len(first) < _FEWEST_DISTINCT or len(first) > (1 - _LEAST_SHARE) * len(rows):
        return rows
    if (times := np.gcd.reduce(counts)) > 1:  # The whole table is there several times.
        once = _first_copy(kind, counts, times)
        kept = np.unique(once)
        return originals(inputs, rows[kept])[np.searchsorted(kept, once)]
    repeats = np.repeat(first, counts - 1)
    queries = excerpt(inputs, rows[repeats[some(len(repeats), _QUERIES // 2)]])
    others = excerpt(inputs, rows[first[some(len(first), _REFERENCES)]])
    return rows[first[kind]] if _are_isolated(queries, others) else rows


def _first_copy(kind: np.ndarray, counts: np.ndarray, times: int) -> np.ndarray:
    """For each row of a table that is given several times, return its place in the first copy."""
    size = len(kind) // times
    order = np.argsort(kind, kind="stable")
    starts = (np.cumsum(counts) - counts)[kind[order]]
    rank = np.arange(len(kind)) - starts
    is_end_to_end = np.array_equal(times * np.bincount(kind[:size], minlength=len(counts)), counts)
    own_rank = rank % (counts // times)[kind[order]] if is_end_to_end else rank - rank % times
    once = np.empty(len(kind), int)
    once[order] = order[starts + own_rank]
    return once


def _hashes(inputs: np.ndarray, rows: np.ndarray) -> np.ndarray:
    weights = np.random.default_rng(0).integers(2**64, size=inputs.shape[1], dtype=np.uint64) | 1
    hashes = []
    for block in blocks(inputs, rows):
        bits = np.where(np.isnan(block), np.nan, block.astype(float) + 0.0).view(np.uint64)
        bits = (bits ^ bits >> 32) * weights  # Small whole numbers differ only in their high bits.
        hashes.append((bits ^ bits >> 29) @ weights)
    return np.concatenate(hashes)


def _are_isolated(repeated: np.ndarray, others: np.ndarray) -> bool:
    """Tell whether most repeated rows are far from all other rows, and so are real copies.

    A row that repeats by chance also has near misses: rows that differ from it in few cells.
    """
    differences = np.zeros((len(repeated), len(others)), np.int16)
    for mine, theirs in zip(repeated.T, others.T, strict=True):
        differences += np.nan_to_num(mine, nan=np.inf)[:, None] != np.nan_to_num(theirs, nan=np.inf)
    width = others.shape[1]
    nearest = np.where(differences > 0, differences, width).min(axis=1)
    far = np.maximum(_CLOSE * differences.mean(axis=1), min(width, 3))
    return bool(np.mean(nearest >= far) > 0.5)


def near_originals(inputs: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return, for each row, the first row that equals it up to rounding or jitter."""
    found = rows.copy()
    if not 5 * _MOST_TWINS <= len(rows) <= _MOST_COMPARED:
        return found
    values = excerpt(inputs, rows)
    # Among counts and classes, rows are near one another by chance.
    sample = values[some(len(values), _REFERENCES)]
    if sum(len(np.unique(column)) > _FEWEST_DISTINCT for column in sample.T) < _FEWEST_FINE:
        return found
    # Rows that are mostly gaps look alike only because their gaps do.
    places = np.flatnonzero(np.isnan(values).mean(axis=1) <= _MOST_GAPS)
    points = standardise(values)[places]
    radius = _twin_radius(points) if len(points) >= 5 * _MOST_TWINS else None
    if radius is None:
        return found
    for part in chunks(len(points), len(points), 2**21):
        is_near = _squared_distances(points[part], points[: part.stop]) <= radius**2
        found[places[part]] = rows[places[is_near.argmax(axis=1)]]
    while not np.array_equal(found, further := found[np.searchsorted(rows, found)]):
        found = further  # A copy of a copy belongs to the same original.
    return found


def _twin_radius(points: np.ndarray) -> float | None:
    """Find a distance under which many pairs lie, and just above which almost none do.

    Without copies, doubling a distance at least doubles the pairs within it, even along a line.
    """
    squares = _squared_distances(points[some(len(points), _QUERIES)], points)
    squares[squares < 1e-11] = np.inf  # Exact copies were judged already.
    nearest = np.sqrt(np.sort(np.partition(squares, _MOST_TWINS)[:, : _MOST_TWINS + 1]))
    pairs = np.sort(nearest[np.isfinite(nearest)])
    within, beyond = (np.searchsorted(pairs, pairs * factor, "right") for factor in (1, _GAP))
    twinned = np.searchsorted(np.sort(nearest[:, 0]), pairs, "right") / len(nearest)
    crowded = np.searchsorted(np.sort(nearest[:, -1]), pairs * _GAP, "right") / len(nearest)
    is_gap = (beyond <= 1.1 * within) & (twinned >= _LEAST_TWINNED) & (crowded < 0.02)
    return float(pairs[is_gap][-1] * _GAP**0.5) if is_gap.any() else None


def _squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    squares = first @ (-2 * second.T)
    squares += np.square(second).sum(axis=1)
    squares += np.square(first).sum(axis=1)[:, None]
    return squares
