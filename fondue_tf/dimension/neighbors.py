"""Finds the nearest neighbours once, for every estimator and every k."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fondue_tf import backend
from fondue_tf.data.blocks import chunks
from fondue_tf.dimension import exact
from fondue_tf.dimension.points import Points, as_points, check_row_count
from fondue_tf.errors import TooFewPointsError, check_integer
from fondue_tf.records.settings import checked

# Rows closer than this fraction of their 20th neighbour's distance differ only by rounding.
_TWIN_RATIO = 1e-5
_TWIN_REFERENCE = 20

_EXACT_IN_FLOAT32 = ("float32", "float16", "uint8", "int8", "int16", "bool")


@dataclass(frozen=True, eq=False)
class Neighbors:
    """The nearest neighbours of the distinct rows of an array. Any estimator's `fit` takes one.

    Attributes:
        distances: (n, k) Euclidean distances, ascending along each row, all above zero.
        indices: (n, k) positions of those neighbours among the distinct rows.
        rows: (n,) the row of the array that each distinct row came from.
        n_features: The columns of the array, after flattening.
        n_duplicates: The rows dropped, as copies of another or differing from it only by rounding.
        engine: What found them: `numpy` or `xla`.
    """

    distances: np.ndarray
    indices: np.ndarray
    rows: np.ndarray
    n_features: int
    n_duplicates: int
    engine: str = "numpy"


def nearest_neighbors(data: Any, n_neighbors: int = 20, *, engine: str = "auto") -> Neighbors:
    """Find each distinct row's nearest neighbours, exactly, without an N×N matrix.

    Args:
        data: An array or tensor with one point for each index of its first axis, or a SciPy
            sparse matrix, which stays sparse.
        n_neighbors: How many neighbours to find.
        engine: `numpy`, `xla`, or `auto` for the faster here. NumPy searches sparse data, up to
            1,000 rows, and for over 500 neighbours, whichever is asked for.

    Raises:
        DataError: For NaN, infinity, constant data or too few distinct rows.

    >>> found = nearest_neighbors([[0.0], [1.0], [1.0], [3.0]], 2)
    >>> found.distances.tolist(), found.n_duplicates
    ([[1.0, 3.0], [1.0, 2.0], [2.0, 3.0]], 1)
    """
    k = check_integer("n_neighbors", n_neighbors)
    return neighbors_up_to(data, k, k, checked("engine", engine))


def neighbors_up_to(data: Any, least: int, most: int, engine: str) -> Neighbors:
    """Find `most` neighbours of each row, or all the other rows if that still makes `least`."""
    if found := _search_clean_data(data, most, engine):
        return found
    points = as_points(data)
    # In random order, a tile's nearest points are a fair guide to those of the other tiles.
    points = points.subset(np.random.default_rng(0).permutation(len(points)))
    while True:
        if len(points) <= least:
            raise TooFewPointsError(
                f"Too few distinct rows: {least} neighbours need at least {least + 1}, and the "
                f"data has {len(points):,} among its {points.n_rows:,}. Give more rows, or "
                "lower k."
            )
        k = min(most, len(points) - 1)
        # The test for twins mustn't depend on k, or one search couldn't serve every k.
        reference = min(_TWIN_REFERENCE, len(points) // 2)
        wanted = max(k, reference)
        asked = "numpy" if points.is_sparse else engine
        used = exact.choose_engine(asked, len(points), points.n_features, wanted)
        distances, indices = exact.search(points, wanted, used)
        keep = _without_twins(points, distances[:, :reference], indices)
        if len(keep) == len(points):
            break
        points = points.subset(keep)
    order = np.argsort(points.rows)
    return Neighbors(
        distances=distances[order, :k] / points.scale,
        indices=np.argsort(order)[indices[order, :k]],
        rows=points.rows[order],
        n_features=points.n_features,
        n_duplicates=points.n_rows - len(points),
        engine=used,
    )


def _search_clean_data(data: Any, k: int, engine: str) -> Neighbors | None:
    """Search by XLA with no pass over the data on the host, for which a GPU would mostly wait.

    Returns None if the engine is NumPy, or if the result shows that the data needs the host's
    checks: it has duplicates, values that aren't finite, or distances that float32 can't rank.
    """
    if not isinstance(data, np.ndarray) and not backend.is_tensor(data):
        return None
    dtype = getattr(data.dtype, "name", None)
    shape, wanted = tuple(data.shape), max(k, _TWIN_REFERENCE)
    if dtype not in _EXACT_IN_FLOAT32 or not shape or 0 in shape:
        return None
    n_rows, n_features = shape[0], math.prod(shape[1:])
    check_row_count(n_rows)
    if exact.choose_engine(engine, n_rows, n_features, wanted) == "numpy":
        return None
    from fondue_tf.dimension import one_program

    if isinstance(data, np.ndarray):
        data = data.astype(dtype, copy=False)  # In the machine's byte order.
    found, sure = one_program.shortlist(data, wanted, rows=n_rows, centre=True)
    if not sure:
        return None
    distances = np.sqrt(found.squared[:, :wanted], dtype=np.float64)
    reference = distances[:, _TWIN_REFERENCE - 1]
    has_specks = reference.min() <= 2 * _TWIN_RATIO * math.sqrt(found.norms.max())
    if has_specks or (distances[:, 0] <= _TWIN_RATIO * reference).any():
        return None
    indices = found.indices[:, :k].astype(np.intp)
    return Neighbors(distances[:, :k], indices, np.arange(n_rows), n_features, 0, "xla")


def _without_twins(points: Points, distances: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """List the points left when each group that differs only by rounding keeps its first row."""
    tolerance = _TWIN_RATIO * distances[:, -1]
    # A row with very many twins has only twins for neighbours. They are a speck beside the data's
    # range, which is about 1 here, and within a few last places of one another.
    specks = np.flatnonzero(distances[:, -1] < _TWIN_RATIO)
    for part in chunks(len(specks), points.n_features):
        rounding = 4 * points.epsilon * np.linalg.norm(points.take(specks[part]), axis=1)
        tolerance[specks[part]] = np.maximum(tolerance[specks[part]], rounding)
    rows, places = np.nonzero(distances <= tolerance[:, None])
    if not rows.size:
        return np.arange(len(points))
    # Imported only now, since it takes longer than a small search does.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(rows)), (rows, indices[rows, places])), (len(points),) * 2)
    _, groups = connected_components(links, directed=False)
    order = np.argsort(points.rows)
    return np.sort(order[np.unique(groups[order], return_index=True)[1]])
