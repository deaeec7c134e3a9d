"""Small views of a table, which bound the cost of looking for structure in it."""

import zlib
from collections.abc import Iterable

import numpy as np

_MOST_COLUMNS = 64


def some(count: int, most: int) -> np.ndarray:
    """Return at most `most` of the positions below `count`, in order, and the same each time."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def excerpt(inputs: np.ndarray, rows: np.ndarray, most: int = _MOST_COLUMNS) -> np.ndarray:
    """Return some rows of a table, with at most `most` of its columns."""
    return inputs[np.ix_(rows, some(inputs.shape[1], most))].astype(float, copy=False)


def standardise(values: np.ndarray) -> np.ndarray:
    """Give each column a mean of 0 and a deviation of 1. Gaps and constants become 0."""
    present = ~np.isnan(values)
    count = np.maximum(present.sum(axis=0), 1)
    scaled = np.where(present, values, 0)
    scaled = scaled / np.maximum(np.abs(scaled).max(axis=0), 1e-300)  # so that squares are finite
    scaled = (scaled - scaled.sum(axis=0) / count) * present
    deviation = np.sqrt(np.square(scaled).sum(axis=0) / count)
    return scaled / np.where(deviation > 1e-14, deviation, np.inf)


def rank_scores(values: np.ndarray) -> np.ndarray:
    """Return each column's standardised ranks, which neither skew nor wild cells can move."""
    ranks = np.empty(values.shape[::-1])
    for place, column in enumerate(np.ascontiguousarray(values.T)):
        _, index, counts = np.unique(column, return_inverse=True, return_counts=True)
        ranks[place] = (np.cumsum(counts) - counts / 2)[index]
    return standardise(np.where(np.isnan(values), np.nan, ranks.T))


def thinned(weights: np.ndarray, trimmed: float = 0.05) -> np.ndarray:
    """Mark a sample of rows, without repeats, with chances in proportion to their weights.

    The largest weights are first capped, which removes at most the share `trimmed` of the total
    weight. Without the cap, a few very heavy rows would leave the others almost no chance.
    """
    falling = np.sort(weights)[::-1]
    cut = np.cumsum(falling) - falling * np.arange(1, len(falling) + 1)
    cap = falling[cut <= trimmed * weights.sum()][-1]
    return whole_counts(np.minimum(weights / cap, 1)) > 0


def whole_counts(expected: np.ndarray) -> np.ndarray:
    """Round each count up or down, so that rows of like weight keep their share of the total.

    Equal counts are taken in a fixed shuffled order. In the file's order, every n-th would be
    rounded up, which could line up with a periodic pattern in the rows.
    """
    order = np.lexsort([np.random.default_rng(0).permutation(len(expected)), expected])
    counts = np.empty(len(expected), int)
    counts[order] = np.diff(np.rint(np.cumsum(expected[order])), prepend=0)
    return counts


def content_order(images: Iterable[np.ndarray]) -> np.ndarray:
    """Order images by their content, since a file, a folder and TFDS list them in three orders."""
    return np.argsort([zlib.crc32(image.tobytes()) for image in images], kind="stable")
