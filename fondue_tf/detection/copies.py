"""Finds the rows that are copies of others, so that each counts once."""

import numpy as np

from fondue_tf.data.blocks import blocks, chunks
from fondue_tf.data.sampling import excerpt, some, standardise

_LEAST_SHARE = 0.02  # of the rows. Fewer copies than this move no answer.
_FEWEST_DISTINCT = 30  # rows, for a pattern in their counts to be no accident
_QUERIES = 200
_REFERENCES = 5_000
_CLOSE = 0.3  # of the cells in which two random rows differ
_MOST_COMPARED = 30_000  # rows. Finding near copies compares every pair.
_LEAST_TWINNED = 0.08  # of the rows. With fewer, a gap could be chance.
_MOST_TWINS = 20  # A row with more is in a tight cluster, which is structure.
_GAP = 2.0  # Near copies are this many times closer than any other rows.


def without_copies(inputs: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the rows to keep, so that exact copies count once. Rows equal by chance all stay."""
    _, first, kind, counts = np.unique(_hashes(inputs, rows), True, True, True)
    if len(first) < _FEWEST_DISTINCT or len(first) > (1 - _LEAST_SHARE) * len(rows):
        return rows
    if (times := np.gcd.reduce(counts)) > 1:  # The whole table is there several times.
        once = np.arange(len(rows) // times)
        if not np.array_equal(times * np.bincount(kind[once]), counts):  # It isn't end to end.
            once = np.sort(np.argsort(kind, kind="stable")[::times])
        return without_copies(inputs, rows[once])
    repeats = np.repeat(first, counts - 1)
    queries = excerpt(inputs, rows[repeats[some(len(repeats), _QUERIES // 2)]])
    others = excerpt(inputs, rows[first[some(len(first), _REFERENCES)]])
    return rows[np.sort(first)] if _are_isolated(queries, others) else rows


def _hashes(inputs: np.ndarray, rows: np.ndarray) -> np.ndarray:
    weights = np.random.default_rng(0).integers(2**64, size=inputs.shape[1], dtype=np.uint64) | 1
    hashes = []
    for block in blocks(inputs, rows):
        bits = np.where(np.isnan(block), np.nan, block.astype(float) + 0.0).view(np.uint64)
        bits = (bits ^ bits >> 32) * weights  # Small whole numbers differ only in their high bits.
        hashes.append((bits ^ bits >> 29) @ weights)
    return np.concatenate(hashes)


def _are_isolated(repeated: np.ndarray, others: np.ndarray) -> bool:
    """Tell whether most repeated rows have no near miss, as those that repeat by chance do."""
    differences = np.zeros((len(repeated), len(others)), np.int16)
    for mine, theirs in zip(repeated.T, others.T, strict=True):
        differences += np.nan_to_num(mine, nan=np.inf)[:, None] != np.nan_to_num(theirs, nan=np.inf)
    width = others.shape[1]
    nearest = np.where(differences > 0, differences, width).min(axis=1)
    far = np.maximum(_CLOSE * differences.mean(axis=1), min(width, 3))
    return bool(np.mean(nearest >= far) > 0.5)


def without_near_copies(inputs: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the rows to keep, so that those which differ only by rounding or jitter count once."""
    if not 5 * _MOST_TWINS <= len(rows) <= _MOST_COMPARED:
        return rows
    points = standardise(excerpt(inputs, rows))
    radius = _twin_radius(points)
    if radius is None:
        return rows
    kept = np.ones(len(rows), bool)
    for part in chunks(len(rows), len(rows), 2**21):
        is_near = _squared_distances(points[part], points[: part.stop]) <= radius**2
        kept[part] = is_near.argmax(axis=1) == np.arange(part.start, part.stop)
    return rows[kept]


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
