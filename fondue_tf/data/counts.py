"""Sparse matrices of counts."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fondue_tf.data.blocks import chunks
from fondue_tf.errors import DataError, warn

_BLOCK_VALUES = 2**21


def are_counts(values: np.ndarray) -> bool:
    """Tell whether every value is a whole number of at least 0."""
    parts = (values[part] for part in chunks(len(values), values[:1].size))
    return all((np.isfinite(p) & (p >= 0) & (p == np.rint(p))).all() for p in parts)


def as_csr(matrix: Any) -> Any:
    """Return a CSR matrix with sorted indices and no duplicates, leaving the input unchanged."""
    from scipy import sparse

    matrix = sparse.csr_array(matrix)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def take_columns(matrix: Any, columns: np.ndarray, dtype: type = np.float32) -> Any:
    """Return some columns of a matrix from `as_csr`, in a canonical form that can be hashed.

    If they are all of its columns, the result shares its memory.
    """
    if not (np.array_equal(columns, np.arange(matrix.shape[1])) and matrix.data.all()):
        matrix = matrix[:, columns]
        matrix.eliminate_zeros()
        matrix.sort_indices()
    values = matrix.data.astype(dtype, copy=False)  # The matrix's own astype copies the indices.
    return type(matrix)((values, matrix.indices, matrix.indptr), matrix.shape)


def row_totals(matrix: Any, ids: np.ndarray) -> np.ndarray:
    """Add up each row's counts, and warn of the rows that have none."""
    totals = np.concatenate([block.sum(axis=1) for _, block in row_blocks(matrix)])
    if not totals.any():
        raise DataError("Every count is 0. Check that the right matrix was given.")
    if len(empty := np.flatnonzero(totals == 0)):
        warn(
            f"{len(empty):,} of the cells have no counts{{cells}}. They keep their place in "
            "outputs, and are left out of training.",
            cells=f", such as {str(ids[empty[0]])!r}",
        )
    return totals


def row_blocks(matrix: Any) -> Iterator[tuple[slice, Any]]:
    """Yield copies of a few rows at a time, as float64."""
    for rows in chunks(matrix.shape[0], matrix.nnz // matrix.shape[0] + 1, _BLOCK_VALUES):
        yield rows, matrix[rows].astype(np.float64)
