"""Holds the rows of a sparse matrix for a neighbour search, without making the matrix dense."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from fondue_tf.data.blocks import chunks
from fondue_tf.dimension import pairs
from fondue_tf.dimension.points import Points, check_row_count, constant_data_error
from fondue_tf.errors import DataError
from fondue_tf.readers.arrays import as_numbers

_DENSE_VALUES = 2**25  # 256 MB of float64.
_DENSE_SHARE = 0.03  # BLAS multiplies a column that is fuller than this faster than SciPy does.


class SparsePoints(Points):
    """The distinct rows of a SciPy matrix. Only its fullest columns, up to 256 MB, become dense."""

    is_sparse = True
    _matrix: Any

    def __init__(self, data: Any) -> None:
        matrix = checked_copy(data)
        self.n_rows, self.n_features = data.shape
        self.first = _first_copies(matrix)
        self.rows = np.flatnonzero(self.first == np.arange(self.n_rows))
        if len(self.rows) == 1:
            raise constant_data_error(self.n_rows)
        self.epsilon = float(np.finfo(data.dtype).eps) if data.dtype.kind == "f" else 0.0

        filled = np.bincount(matrix.indices, minlength=self.n_features)
        order = np.argsort(-filled, kind="stable")
        count = min(np.sum(filled > _DENSE_SHARE * self.n_rows), _DENSE_VALUES // self.n_rows)
        self._matrix = matrix
        self._dense, self._sparse = matrix[:, order[:count]].toarray(), matrix[:, order[count:]]
        self._dense -= np.median(self._dense[:: math.ceil(self.n_rows / 63)], axis=0)
        extremes = (self._dense.max(initial=0), self._dense.min(initial=0))
        largest = max(*np.abs(extremes), np.abs(self._sparse.data).max(initial=0))
        self.scale = 2.0 ** -max(math.frexp(largest)[1], -1000)
        for values in (matrix.data, self._dense, self._sparse.data):
            values *= self.scale
        self._transposed = self._sparse.T.tocsr()
        self._norms = np.vecdot(self._dense, self._dense) + _squared_norms(self._sparse)
        self.width = int(count + np.diff(self._sparse.indptr).max())

    def take(self, index: np.ndarray | slice) -> np.ndarray:
        return self._matrix[self.rows[index]].toarray()

    def products(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own = self.rows[queries]
        products = (self._sparse[own] @ self._transposed).toarray()
        products += self._dense[own] @ self._dense.T
        return products.take(self.rows, axis=1), self._norms[self.rows]

    def squared_distances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        squared = np.empty(len(first))
        for part in chunks(len(first), self.width, 2**21):
            left, right = (self._matrix[self.rows[index[part]]] for index in (first, second))
            squared[part] = _squared_norms(left - right)
        return squared

    def among(self, groups: np.ndarray) -> np.ndarray:
        products = []
        for rows in self.rows[groups]:
            dense = self._dense[rows] - self._dense[rows[0]]
            rest = self._sparse[rows]
            products.append(dense @ dense.T + (rest @ rest.T).toarray())
        return pairs.squared_distances(np.array(products))


def checked_copy(data: Any) -> Any:
    """Copy a sparse matrix of finite numbers as float64 rows that store no zero."""
    as_numbers(np.zeros(min(data.shape), data.dtype))  # Refuses an empty or complex matrix.
    check_row_count(data.shape[0])
    matrix = sparse.csr_array(data, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    _check_finite(matrix)
    return matrix


def _squared_norms(matrix: Any) -> np.ndarray:
    return matrix.power(2).sum(axis=1)


def _check_finite(matrix: Any) -> None:
    bad = np.flatnonzero(~np.isfinite(matrix.data))
    if bad.size:
        kind = "NaN" if np.isnan(matrix.data[bad[0]]) else "infinity"
        row = np.searchsorted(matrix.indptr, bad[0], side="right") - 1
        raise DataError(
            f"The data contains {kind}, first at row {row}, column {matrix.indices[bad[0]]} "
            "(counting from 0). Drop those rows or fill in the values."
        )


def _first_copies(matrix: Any) -> np.ndarray:
    """Find the first row that is identical to each."""
    seen: dict[bytes, int] = {}
    first = np.empty(matrix.shape[0], np.intp)
    for row in range(matrix.shape[0]):
        part = slice(*matrix.indptr[row : row + 2])
        key = matrix.indices[part].tobytes() + matrix.data[part].tobytes()
        first[row] = seen.setdefault(key, row)
    return first
