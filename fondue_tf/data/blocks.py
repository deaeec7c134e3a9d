"""Going through an array a block at a time, so that a large one is never copied whole."""

import math
from collections.abc import Iterator

import numpy as np

from fondue_tf.errors import DataError

_CHUNK_VALUES = 2**17  # 1 MB of float64, which stays in the cache


def chunks(count: int, width: int, values: int = _CHUNK_VALUES) -> Iterator[slice]:
    """Slices that cover `count` rows of `width` values, about `values` values at a time."""
    step = max(1, values // max(width, 1))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def blocks(array: np.ndarray, rows: np.ndarray | None = None) -> Iterator[np.ndarray]:
    """Yield the array's rows, or just those listed in `rows`, a block at a time."""
    width = math.prod(array.shape[1:])
    if rows is None:
        return (array[part] for part in chunks(len(array), width))
    return (array[rows[part]] for part in chunks(len(rows), width))


def check_finite(array: np.ndarray, remedy: str = "Drop those rows or fill in the values.") -> None:
    """Refuse NaN and infinity, saying where the first is."""
    if array.dtype.kind != "f" or all(np.isfinite(block).all() for block in blocks(array)):
        return
    fine = np.concatenate([np.isfinite(b).reshape(len(b), -1).all(axis=1) for b in blocks(array)])
    row = fine.argmin()
    values = array[row].ravel()
    column = np.isfinite(values).argmin()
    raise DataError(
        f"The data contains {'NaN' if np.isnan(values[column]) else 'infinity'}, first at row "
        f"{row}, column {column} (counting from 0); {(~fine).sum():,} of its {len(array):,} rows "
        f"are not finite. {remedy}"
    )
