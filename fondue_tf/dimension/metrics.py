"""Brings data with another metric to what the neighbour search takes."""

from typing import Any

import numpy as np

from fondue_tf import backend
from fondue_tf.data.blocks import check_finite, chunks
from fondue_tf.dimension.points import as_matrix
from fondue_tf.errors import DataError

METRICS = ("euclidean", "cosine", "precomputed")


def unit_rows(data: Any) -> Any:
    """Scale each row to length 1, so that the distance between two is √(2 − 2 cos θ).

    That grows as the angle θ does. 1 − cos θ grows as its square, and would halve the dimension.
    """
    if hasattr(data, "tocsr"):
        return _unit_sparse_rows(data)
    if backend.is_tensor(data):
        from keras import ops

        data = ops.convert_to_numpy(data)
    matrix = as_matrix(data)
    check_finite(matrix)
    _check_directions(np.count_nonzero(matrix, axis=1) > 0)
    units = np.empty(matrix.shape, np.result_type(matrix, np.float32))
    for part in chunks(*matrix.shape):
        block = matrix[part].astype(np.float64)
        block /= np.abs(block).max(axis=1, keepdims=True)  # The squares then don't overflow.
        units[part] = block / np.linalg.norm(block, axis=1, keepdims=True)
    return units


def _unit_sparse_rows(data: Any) -> Any:
    from fondue_tf.dimension.sparse_points import checked_copy

    matrix = checked_copy(data)
    counts = np.diff(matrix.indptr)
    _check_directions(counts > 0)
    starts = matrix.indptr[:-1]
    matrix.data /= np.maximum.reduceat(np.abs(matrix.data), starts).repeat(counts)
    matrix.data /= np.sqrt(np.add.reduceat(matrix.data**2, starts)).repeat(counts)
    return matrix


def _check_directions(has_length: np.ndarray) -> None:
    if not has_length.all():
        raise DataError(
            f"A row of zeros has no direction, so it has no cosine, and the data has "
            f"{np.count_nonzero(~has_length):,} of them. Drop those rows, or leave out `metric`."
        )
