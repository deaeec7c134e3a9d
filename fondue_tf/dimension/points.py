"""Checks the rows of a neighbour search, makes them distinct, and brings them to unit scale."""

import copy
import math
from typing import Any

import numpy as np

from fondue_tf.data.blocks import blocks, check_finite, chunks
from fondue_tf.dimension import pairs
from fondue_tf.errors import TooFewPointsError
from fondue_tf.readers.arrays import as_numbers
from fondue_tf.records import limits

_CENTRE_ROWS = 63


class Points:
    """A view of the distinct rows of an array, which is neither copied whole nor changed.

    Attributes:
        rows: For each point, its row in the array.
        first: For each row of the array, the first one that is identical to it.
        n_rows: The rows of the array, duplicates included.
        n_features: Its columns, after flattening.
        width: The columns that vary. The others add nothing to a distance and are left out.
        scale: The power of two that brings the widest column's range near 1. Squares then
            neither overflow nor underflow, and no value is rounded.
        epsilon: The relative rounding of the array's type; 0 for integers.
    """

    is_sparse = False

    def __init__(self, data: Any) -> None:
        matrix = as_matrix(data)
        self.n_rows, self.n_features = matrix.shape
        low, high = matrix.min(axis=0), matrix.max(axis=0)
        if not (np.isfinite(low).all() and np.isfinite(high).all()):
            check_finite(matrix)
        if matrix.dtype.kind in "iu" and matrix.itemsize == 8:
            # float64 would round away the low digits of, say, nanosecond timestamps.
            matrix, low, high = ((part - low).view(np.uint64) for part in (matrix, low, high))
        varies = high > low
        if not varies.any():
            raise constant_data_error(self.n_rows)
        self.width = int(varies.sum())
        half_range = (high.astype(np.float64) / 2 - low.astype(np.float64) / 2).max()
        self.scale = 2.0 ** -max(math.frexp(half_range)[1], -1000)
        self.epsilon = float(np.finfo(matrix.dtype).eps) if matrix.dtype.kind == "f" else 0.0
        self._matrix = matrix
        self._columns = None if varies.all() else np.flatnonzero(varies)
        self.first = _first_copies(matrix)
        self.rows = np.flatnonzero(self.first == np.arange(self.n_rows))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, index: np.ndarray | slice) -> np.ndarray:
        """Return the scaled coordinates of some points, as a new float64 array."""
        block = self._matrix[self.rows[index]]
        if self._columns is not None:
            block = block.take(self._columns, axis=-1)
        return np.multiply(block, self.scale, dtype=np.float64)

    def subset(self, index: np.ndarray) -> "Points":
        """Return the same view, of some of the points."""
        points = copy.copy(self)
        points.rows = self.rows[index]
        return points

    def centre(self, index: np.ndarray) -> np.ndarray:
        """Return the coordinate-wise median of a sample of points, which resists outliers."""
        sample = self.take(index[:: math.ceil(len(index) / _CENTRE_ROWS)])
        return np.sort(sample, axis=0)[len(sample) // 2]

    def products(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the queries' inner products with all points, and all squared norms, in float64.

        The origin is put amid the queries, which keeps the rounding small.
        """
        centre = self.centre(queries)
        near = self.take(queries) - centre
        products, norms = np.empty((len(queries), len(self))), np.empty(len(self))
        for part in chunks(len(self), self.n_features, 2**19):
            others = self.take(part) - centre
            products[:, part] = near @ others.T
            norms[part] = np.vecdot(others, others)
        return products, norms

    def squared_distances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Measure the scaled squared distance of each pair of points, from float64 differences."""
        squared = np.empty(len(first))
        for part in chunks(len(first), self.n_features):
            difference = self.take(first[part]) - self.take(second[part])
            squared[part] = np.einsum("ij,ij->i", difference, difference)
        return squared

    def among(self, groups: np.ndarray) -> np.ndarray:
        """Measure the scaled squared distances within groups of points, each a row of positions."""
        return pairs.among(self.take, groups, self.n_features)

    def are_integers(self) -> bool:
        """Say whether every value is a whole number, whatever type holds it."""
        return self.epsilon == 0 or all((np.rint(b) == b).all() for b in blocks(self._matrix))


def as_points(data: Any) -> Points:
    """Check an array or a SciPy sparse matrix, and return its distinct rows."""
    if not hasattr(data, "tocsr"):
        return Points(data)
    from fondue_tf.dimension.sparse_points import SparsePoints

    return SparsePoints(data)


def as_matrix(data: Any) -> np.ndarray:
    """Return the data as real numbers, with one row for each point."""
    array = as_numbers(data)
    check_row_count(len(array))
    return np.ascontiguousarray(array.reshape(len(array), -1))


def check_row_count(count: int) -> None:
    """Refuse more points than a search can take."""
    limits.check_limit(count, limits.MAX_POINTS, "points", "Use a random sample of them.")


def constant_data_error(n_rows: int) -> TooFewPointsError:
    """Make the error for data with one distinct row."""
    cause = f"is constant: all {n_rows:,} rows are the same" if n_rows > 1 else "is one sample"
    return TooFewPointsError(
        f"The data {cause}, so it has no dimension to estimate. Check that the right array or "
        "columns were given."
    )


def _first_copies(matrix: np.ndarray) -> np.ndarray:
    """Find the first row that is identical to each. `np.unique` would copy the matrix twice."""
    records = matrix.view(np.dtype((np.void, matrix.shape[1] * matrix.itemsize))).ravel()
    order = np.argsort(records, kind="stable")
    return order[np.searchsorted(records, records, sorter=order)]
