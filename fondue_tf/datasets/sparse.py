"""SciPy's sparse matrices, made dense only a batch at a time."""

from typing import Any

import numpy as np


class SparseRows:
    """As much of an array as a `Dataset` needs: a shape, a type, and rows by index."""

    ndim = 2

    def __init__(self, matrix: Any) -> None:
        self._matrix = matrix.tocsr()
        self.shape, self.dtype = matrix.shape, matrix.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> np.ndarray:
        if isinstance(rows, int | np.integer):
            return self[[rows]][0]
        return self._matrix[rows].toarray()
