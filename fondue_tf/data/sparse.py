"""SciPy's sparse matrices, made dense only a batch at a time."""

from typing import Any

import numpy as np


class SparseRows:
    """Wraps a sparse matrix as the array that a `Dataset` needs: a shape, a dtype and dense rows.

    Attributes:
        matrix: The values, in CSR form.
    """

    ndim = 2

    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix.tocsr()
        self.shape, self.dtype = matrix.shape, matrix.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> np.ndarray:
        if isinstance(rows, int | np.integer):
            return self[[rows]][0]
        return self.matrix[rows].toarray()

    def is_finite(self) -> bool:
        """Tell whether no value is NaN or infinite."""
        # Any NaN or infinity shows in the minimum or maximum, so no mask of all values is needed.
        values = self.matrix.data
        return bool(np.isfinite([values.min(initial=0), values.max(initial=0)]).all())

    def stored(self) -> list[np.ndarray]:
        """Return the three CSR arrays, with fixed index types so that equal matrices hash alike."""
        indices = self.matrix.indices.astype(np.int32, copy=False)
        return [self.matrix.indptr.astype(np.int64), indices, self.matrix.data]
