"""Estimates the dimension around each point, and finds parts of the data in which it differs."""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fondue_tf.dimension.formulas import Reading
from fondue_tf.dimension.neighbors import Neighbors
from fondue_tf.dimension.signature import LEAST_INVERSE, NEIGHBORS

# One point's MLE has an error of about 25%, so it is averaged with its neighbours' this many times.
_AVERAGINGS = 3

# Parts are the modes of a smoothed histogram of the log-dimensions, which has bins of this width.
_BIN = 0.01
_KERNEL = np.exp(-((np.arange(-16, 17) / 4) ** 2) / 2)  # A normal curve, four bins wide.
# Two modes are separate if the histogram between them falls below this share of the lower one.
_VALLEY = 0.5
_LEAST_ROWS = 3 * NEIGHBORS  # Fewer could be one odd neighbourhood.
_LEAST_SHARE = 0.03
_LEAST_STEP = 0.5  # Parts whose estimates are nearer than this have the same dimension.


class Parts(NamedTuple):
    """Parts of the data that have different dimensions, lowest first.

    Attributes:
        labels: The number of each point's part.
        readings: Each part's estimate. It is empty if the data is all of one part.
        logs: The logarithm of each point's MLE, averaged over its surroundings.
    """

    labels: np.ndarray
    readings: list[Reading]
    logs: np.ndarray

    @property
    def shares(self) -> np.ndarray:
        return np.bincount(self.labels) / len(self.labels)


def find_parts(neighbors: Neighbors, estimate: Callable[[Neighbors, np.ndarray], Reading]) -> Parts:
    """Split the points into parts at the valleys in the histogram of their local dimensions.

    Args:
        neighbors: With at least 20 for each point.
        estimate: The estimator, as a function of the neighbours and some points' positions.
    """
    logs = _smoothed_logs(neighbors)
    edges = _valleys(logs)
    while edges:
        labels = np.searchsorted(edges, logs)
        members = (np.flatnonzero(labels == part) for part in range(len(edges) + 1))
        readings = [estimate(neighbors, each) for each in members]
        # Uneven density or noise can make separate modes too, but their estimates then agree.
        alike = [not _is_below(*pair) for pair in itertools.pairwise(readings)]
        if not any(alike):
            return Parts(labels, readings, logs)
        del edges[alike.index(True)]
    return Parts(np.zeros(len(logs), np.intp), [], logs)


def local_dimensions(parts: Parts) -> np.ndarray:
    """Scale the points' own estimates so that each part's median is that part's estimate."""
    dimensions = np.exp(parts.logs)
    for number, reading in enumerate(parts.readings):
        members = parts.labels == number
        dimensions[members] *= reading.dimension / np.median(dimensions[members])
    return dimensions


def _smoothed_logs(neighbors: Neighbors) -> np.ndarray:
    """Return the logarithm of each point's MLE, averaged over its surroundings."""
    ratios = neighbors.distances[:, NEIGHBORS - 1, None] / neighbors.distances[:, : NEIGHBORS - 1]
    inverses = np.log(ratios).mean(axis=1)
    logs = -np.log(np.maximum(inverses, LEAST_INVERSE))
    groups = np.vstack([np.arange(len(logs)), neighbors.indices[:, :NEIGHBORS].T])
    for _ in range(_AVERAGINGS):
        logs = logs.take(groups).mean(axis=0)
    return logs


def _valleys(logs: np.ndarray) -> list[float]:
    """Return the valleys between the modes of the histogram of `logs`, in rising order."""
    least = max(_LEAST_ROWS, math.ceil(_LEAST_SHARE * len(logs)))
    if len(logs) < 2 * least:
        return []
    bins = ((logs - logs.min()) / _BIN).astype(int)
    counts = np.bincount(bins)
    places = logs.min() + _BIN * np.arange(1, len(counts) + 1)  # The upper edge of each bin.
    heights = np.convolve(counts, _KERNEL)[len(_KERNEL) // 2 :][: len(counts)]

    left_hills = np.maximum.accumulate(heights)
    right_hills = np.maximum.accumulate(heights[::-1])[::-1]
    depths = heights / np.minimum(left_hills, right_hills)
    below = np.cumsum(counts)
    depths[(below < least) | (len(logs) - below < least)] = 1
    padded = np.pad(heights, 1)
    # A valley must be a local minimum.
    depths[(heights > padded[:-2]) | (heights > padded[2:])] = 1
    if depths.min() >= _VALLEY:
        return []
    edge = float(places[depths.argmin()])
    return [*_valleys(logs[logs <= edge]), edge, *_valleys(logs[logs > edge])]


def _is_below(lower: Reading, upper: Reading) -> bool:
    error = math.hypot(lower.standard_error, upper.standard_error)
    return upper.dimension - lower.dimension > max(2 * error, _LEAST_STEP)
