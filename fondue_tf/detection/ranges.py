"""Finding each column's range, which later reveals new data that is in other units."""

import numpy as np

from fondue_tf.data.blocks import blocks
from fondue_tf.data.dataset import Dataset
from fondue_tf.data.privacy import LEAST_ROWS
from fondue_tf.data.sampling import rank_scores, some
from fondue_tf.detection.words import suggests_time

# Each end of a range is the mean of this many values, so that it reveals no single row.
_ENDS = LEAST_ROWS + 1
_FEWEST_ROWS = 5 * _ENDS  # Fewer say too little about where a column ends.
_MOST_ROWS = 2_000  # The most rows that are checked for a trend.
_MOST_COLUMNS = 5_000  # A wider table holds genes or pixels, which have no units to mistake.
_PERIODS = 5
# A column trends or drifts if this share of its variance lies between the periods' means.
_SLOW_SHARE = 0.25
# A column also trends if this share of its steps go one way, as the year does in a panel.
_ONE_WAY = 0.75


def find_ranges(data: Dataset, times: np.ndarray | None) -> tuple[tuple[float, float] | None, ...]:
    """Return each column's range, or None for a category and for a column that may leave its range.

    `times` gives the order of the rows, where that isn't the file's.
    """
    inputs = data.inputs
    if not isinstance(inputs, np.ndarray) or data.is_image or inputs.shape[1] > _MOST_COLUMNS:
        return ()
    if len(data) < _FEWEST_ROWS:
        return ()
    low, high = _ends(inputs)
    is_open = _trends(inputs, np.arange(len(data))) | ~(low < high)
    if times is not None:
        is_open |= _trends(inputs, np.argsort(times, kind="stable"))
    for place, name in enumerate(data.columns or ()):
        is_open[place] |= name in data.categories or suggests_time(name)
    ranges = zip(low.tolist(), high.tolist(), strict=True)
    return tuple(None if each else ends for each, ends in zip(is_open, ranges, strict=True))


def _ends(inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean of each column's least values, and that of its greatest."""
    ends = np.full((2, _ENDS, inputs.shape[1]), np.inf)
    for block in blocks(inputs):
        for side, sign in enumerate((1.0, -1.0)):
            signed = sign * block
            beyond = signed[(signed < ends[side, -1]).any(axis=1)]
            ends[side] = np.sort(np.vstack([ends[side], beyond]), axis=0)[:_ENDS]
    low, high = (ends / _ENDS).sum(axis=1)
    return low, -high


def _trends(inputs: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Mark the columns that trend or drift when the rows are in some order."""
    scores = rank_scores(np.asarray(inputs[order[some(len(order), _MOST_ROWS)]], float))
    periods = np.array([part.mean(axis=0) for part in np.array_split(scores, _PERIODS)])
    # Among few rows, chance alone puts some of the variance between the periods.
    is_slow = np.square(periods).mean(axis=0) > _SLOW_SHARE + _PERIODS / len(scores)
    steps = np.diff(np.asarray(inputs[order[:_MOST_ROWS]], float), axis=0)
    rises = (steps > 0).sum(axis=0)
    falls = (steps < 0).sum(axis=0)
    return is_slow | (np.maximum(rises, falls) > _ONE_WAY * (rises + falls))
