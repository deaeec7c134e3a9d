"""Finds rows that resemble their neighbours in time or in the file, and aren't merely sorted."""

import itertools
import warnings
from collections.abc import Iterable

import numpy as np

from fondue_tf.data.sampling import excerpt, rank_scores

_FEWEST_ROWS = 100
_MOST_ROWS = 5_000
# The most cuts made between stretches of rows that could be classes, when no column labels them.
_MOST_CLASSES = 12
_MOST_RUNS = 50  # The most stretches that can be classes, when a column labels them.
# The most lags tried in time order, since the rows of several machines may be interleaved.
_INTERLEAVED = 8
# Neighbouring rows are alike if their correlation, averaged over columns, exceeds this.
_ALIKE = 0.1
_SURE = 5.0  # That correlation must also exceed this many standard errors.
_NEGLIGIBLE = 0.01  # Added to each variance before scaling, so that near-constants count little.


def as_times(values: np.ndarray) -> np.ndarray | None:
    """Return numbers that rise with time and are NaN for a gap, or None if the text isn't times."""
    if values.dtype.kind in "iuf":
        return values.astype(float)
    import pandas as pd

    cells = values.astype(str)
    is_present = ~np.isin(cells, ["", "NA", "nan", "NaT"])
    index, distinct = pd.factorize(np.char.replace(cells[is_present], " Q", "Q"))
    found = np.full(len(values), np.nan)
    for settings in ({"format": "ISO8601"}, {}, {"dayfirst": True}):
        # pandas warns when it has to infer the format.
        with warnings.catch_warnings(action="ignore"):
            for part in (distinct[:200], distinct):
                times = pd.to_datetime(part, errors="coerce", utc=True, **settings)
                if times.isna().sum() > len(part) / 100 + 1 or times.isna().all():
                    break
            else:
                found[is_present] = (times - times.min()).total_seconds().to_numpy()[index]
                return found
    return None


def memory(
    inputs: np.ndarray, rows: np.ndarray, keys: Iterable[np.ndarray] | None = None
) -> int | None:
    """Return over how many rows a resemblance between neighbours lasts, or None if there is none.

    `rows` are in order of time. If they are only in the file's order, `keys` has the columns by
    which the file could have been sorted, and whatever sorting could explain doesn't count.
    """
    if len(rows) < _FEWEST_ROWS:
        return None
    keys = None if keys is None else list(keys)
    for stride in sorted({-(-len(rows) // _MOST_ROWS), 1}, reverse=True):
        part = rows[::stride][:_MOST_ROWS]
        values = _telling(excerpt(inputs, part))
        is_gap = np.isnan(values)
        scores = rank_scores(values)
        if keys is not None:
            columns = [carried_forward(key[part]) for key in keys]
            if _is_sorted_twice(columns):
                return None
            # Missing values are filled only to fit the trends, and zeroed afterwards. A value
            # carried forward would make neighbours look alike.
            bridged = np.column_stack([*map(carried_forward, np.where(is_gap, np.nan, scores).T)])
            scores = _without_trends(np.nan_to_num(bridged), columns)
            # Remove the most slowly changing direction, which could be a score by which each class
            # was sorted.
            lagged = scores[1:].T @ scores[:-1]
            axis = np.linalg.eigh(lagged + lagged.T).eigenvectors[:, -1]
            scores = (scores - np.outer(scores @ axis, axis)) * ~is_gap
        # Also try the principal components, since strong factors can hide a drift in the weaker
        # directions.
        for view in (scores, scores @ np.linalg.eigh(scores.T @ scores).eigenvectors):
            if lasting := _lasting(view, is_timed=keys is None):
                return stride * lasting
    return None


def carried_forward(cells: np.ndarray) -> np.ndarray:
    """Fill each gap with the cell before it, or at the start with the first that there is."""
    is_present = ~np.isnan(cells) if cells.dtype.kind == "f" else cells != ""
    if is_present.all() or not is_present.any():
        return cells
    first = int(is_present.argmax())
    return cells[np.maximum.accumulate(np.where(is_present, np.arange(len(cells)), first))]


def _telling(values: np.ndarray) -> np.ndarray:
    """Drop binary columns, which often encode a calendar or a design, unless all are binary."""
    is_varied = np.array([len(np.unique(column[~np.isnan(column)])) > 2 for column in values.T])
    return values[:, is_varied] if is_varied.any() else values


def _lasting(scores: np.ndarray, is_timed: bool) -> int | None:
    """Return the lag by which the correlation of neighbours has faded, if there is any."""
    count, width = scores.shape
    scores = scores / np.sqrt(np.square(scores).mean(axis=0) + _NEGLIGIBLE)
    power = np.square(np.abs(np.fft.rfft(scores, 2 * count, axis=0))).mean(axis=1)
    alike = np.fft.irfft(power)[1:count] / count  # at lags of 1, 2 and so on
    lag = int(alike[: _INTERLEAVED if is_timed else 1].argmax())
    error = np.linalg.norm(scores.T @ scores) / width / count**1.5
    # A grid written by nested loops correlates more at some longer lag than at lag 1, unlike a
    # series.
    is_grid = not is_timed and alike[1:].max() > alike[0] + _ALIKE
    if is_grid or alike[lag] <= max(_ALIKE, _SURE * error):
        return None
    faded = np.append(alike[lag :: lag + 1] < alike[lag] / 4, True)
    return (lag + 1) * int(faded.argmax() + 1)


def _is_sorted_twice(columns: list[np.ndarray]) -> bool:
    """Tell whether the rows are sorted by one column and, within its values, by another."""
    steps = [np.diff(column.astype(float)) for column in columns if column.dtype.kind in "iuf"]
    for first in steps:
        is_tied = first == 0
        if is_tied.mean() < 0.5 or is_tied.all() or not _is_one_way(first):
            continue
        for second in steps:
            inner = second[is_tied]
            # A counter that restarts is the time within each of several series, not a second sort
            # key.
            is_clock = np.mean(inner == np.median(inner)) > 0.95 and np.median(inner) != 0
            is_flag = len(np.unique(np.abs(second))) <= 2 and np.mean(inner != 0) < 0.5
            if _is_one_way(inner) and not (_is_one_way(second) or is_clock or is_flag):
                return True
    return False


def _is_one_way(steps: np.ndarray) -> bool:
    return not ((steps > 0).any() and (steps < 0).any())


def _without_trends(scores: np.ndarray, keys: list[np.ndarray]) -> np.ndarray:
    """Cut the rows where a class could end, and take the trend out of each stretch."""
    count, cuts = len(scores), {0, len(scores)}
    cuts.update(restarts := max(map(_restarts, keys), key=len, default=[]))
    sums = np.vstack([np.zeros(scores.shape[1]), np.cumsum(scores, axis=0)])
    splits: dict[tuple[int, int], tuple[float, int]] = {}
    for _ in range(min(_MOST_CLASSES, count // 30)):
        ends = sorted(cuts)
        stretches = [pair for pair in itertools.pairwise(ends) if pair[1] > pair[0] + 1]
        splits = {pair: splits.get(pair) or _best_cut(sums, *pair) for pair in stretches}
        cuts.add(max(splits.values())[1])
    parts = np.split(scores, sorted(cuts)[1:-1])
    waves = np.cos(np.outer(np.arange(len(parts)), np.arange(count) + 0.5) * np.pi / count)
    by_waves = np.square(waves @ scores).sum() * 2 / count
    by_steps = sum(np.square(part.sum(axis=0)).sum() / len(part) for part in parts)
    if by_waves > by_steps and not (restarts or any(map(_is_sorted, keys))):
        return scores  # Smooth waves fit better than steps, so this is drift and not classes.
    powers = (np.vander(np.linspace(-1, 1, len(x)), min(1 + len(x) // 20, 4)) for x in parts)
    bases = (np.linalg.qr(each).Q for each in powers)
    return np.vstack([x - basis @ (basis.T @ x) for x, basis in zip(parts, bases, strict=True)])


def _is_sorted(key: np.ndarray) -> bool:
    """Tell whether a column only rises or only falls, and isn't just a counter or an id."""
    if key.dtype.kind not in "iuf":
        return False
    steps = np.diff(key.astype(float))
    is_counter = steps.all() and not (key % 1).any()
    return bool((np.abs(steps) > 0).any()) and _is_one_way(steps) and not is_counter


def _restarts(key: np.ndarray) -> list[int]:
    """Return the rows at which a column starts a new class or restarts its order, if few."""
    changes = np.flatnonzero((key[1:] != key[:-1]) & (key[1:] == key[1:])) + 1
    most = min(_MOST_RUNS, len(key) / 10)
    if len(changes) < most:
        return changes.tolist() if len({key[0], *key[changes]}) > len(changes) else []
    if key.dtype.kind not in "iuf":
        return []
    falls = key[changes] < key[changes - 1]
    turns = changes[falls == (falls.mean() < 0.5)]
    return turns.tolist() if len(turns) < min(most, len(changes) / 50) else []


def _best_cut(sums: np.ndarray, start: int, stop: int) -> tuple[float, int]:
    """Return the most variance that two means explain in a stretch, and where the second starts."""
    share = np.arange(1, stop - start) / (stop - start)
    excess = sums[start + 1 : stop] - sums[start] - np.outer(share, sums[stop] - sums[start])
    gains = np.square(excess).sum(axis=1) / (share * (1 - share) * (stop - start))
    return float(gains.max()), start + 1 + int(gains.argmax())
