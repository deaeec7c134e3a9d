"""The rows of a neighbour search: checked, made distinct, and brought to unit scale."""

import copy
import math
from typing import Any

import numpy as np

from fondue_tf.datasets.arrays import as_numbers
from fondue_tf.datasets.blocks import blocks, check_finite, chunks
from fondue_tf.errors import TooFewPointsError
from fondue_tf.records import limits

_CENTRE_ROWS = 63


class Points:
    """A view of the distinct rows of an array, which is neither copied whole nor changed.

    Attributes:
        rows: For each point, its row in the array.
        n_rows: The rows of the array, duplicates included.
        n_features: Its columns, after flattening.
        width: The columns that vary. The others add nothing to a distance and are left out.
        scale: The power of two that brings the widest column's range near 1. Squares then
            neither overflow nor underflow, and no value is rounded.
        epsilon: The relative rounding of the array's type; 0 for integers.
    """

    def __init__(self, data: Any) -> None:
        matrix = _as_matrix(data)
        self.n_rows, self.n_features = matrix.shape
        low, high = matrix.min(axis=0), matrix.max(axis=0)
        if not (np.isfinite(low).all() and np.isfinite(high).all()):
            check_finite(matrix)
        if matrix.dtype.kind in "iu" and matrix.itemsize == 8:
            # float64 would round away the low digits of, say, nanosecond timestamps.
            matrix, low, high = ((part - low).view(np.uint64) for part in (matrix, low, high))
        varies = high > low
        if not varies.any():
            raise TooFewPointsError(
                f"The data is constant: all {self.n_rows:,} rows are the same, so it has no "
                "dimension to estimate. Check that the right array or columns were given."
            )
        self.width = int(varies.sum())
        half_range = (high.astype(np.float64) / 2 - low.astype(np.float64) / 2).max()
        self.scale = 2.0 ** -max(math.frexp(half_range)[1], -1000)
        self.epsilon = float(np.finfo(matrix.dtype).eps) if matrix.dtype.kind == "f" else 0.0
        self._matrix = matrix
        self._columns = None if varies.all() else np.flatnonzero(varies)
        self.rows = _distinct_rows(matrix)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, index: np.ndarray | slice) -> np.ndarray:
        """The scaled coordinates of some points, as a new float64 array."""
        block = self._matrix[self.rows[index]]
        if self._columns is not None:
            block = block.take(self._columns, axis=-1)
        return np.multiply(block, self.scale, dtype=np.float64)

    def subset(self, index: np.ndarray) -> "Points":
        """The same view, of some of the points."""
        points = copy.copy(self)
        points.rows = self.rows[index]
        return points

    def centre(self, index: np.ndarray) -> np.ndarray:
        """A place amid some points. Medians of a few, so that no outlier drags it away."""
        sample = self.take(index[:: math.ceil(len(index) / _CENTRE_ROWS)])
        return np.sort(sample, axis=0)[len(sample) // 2]

    def squared_distances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The scaled squared distance of each pair of points, from float64 differences."""
        squared = np.empty(len(first))
        for part in chunks(len(first), self.n_features):
            difference = self.take(first[part]) - self.take(second[part])
            squared[part] = np.einsum("ij,ij->i", difference, difference)
        return squared

    def are_integers(self) -> bool:
        """Whether every value is a whole number, whatever type holds it."""
        return self.epsilon == 0 or all((np.rint(b) == b).all() for b in blocks(self._matrix))


def _as_matrix(data: Any) -> np.ndarray:
    array = as_numbers(data)
    limits.check_limit(len(array), limits.MAX_POINTS, "points", "Use a random sample of them.")
    return np.ascontiguousarray(array.reshape(len(array), -1))


def _distinct_rows(matrix: np.ndarray) -> np.ndarray:
    """The first row of each set of identical ones. `np.unique` would copy the matrix twice."""
    records = matrix.view(np.dtype((np.void, matrix.shape[1] * matrix.itemsize))).ravel()
    order = np.argsort(records, kind="stable")
    first = order[np.searchsorted(records, records, sorter=order)]
    return np.flatnonzero(first == np.arange(len(matrix)))
