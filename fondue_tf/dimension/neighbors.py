"""Finds the nearest neighbours once, for every estimator and every k."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fondue_tf import backend
from fondue_tf.data.blocks import chunks
from fondue_tf.dimension import exact, pairs
from fondue_tf.dimension.distance_matrix import DistanceMatrix
from fondue_tf.dimension.metrics import METRICS, unit_rows
from fondue_tf.dimension.points import Points, as_points, check_row_count
from fondue_tf.errors import ConfigError, TooFewPointsError, check_choice, check_integer
from fondue_tf.records.settings import checked

# Two rows are twins, which differ only by rounding, if their distance is under this fraction of the
# distance to the 20th neighbour.
_TWIN_RATIO = 1e-5
_TWIN_REFERENCE = 20

_EXACT_IN_FLOAT32 = ("float32", "float16", "uint8", "int8", "int16", "bool")


def _without_points(groups: np.ndarray) -> np.ndarray:
    raise ConfigError("These neighbours don't know their points. Get them from nearest_neighbors.")


@dataclass(frozen=True, eq=False)
class Neighbors:
    """The nearest neighbours of the distinct rows of an array. Any estimator's `fit` takes one.

    Attributes:
        distances: (n, k) distances, ascending along each row, all above zero.
        indices: (n, k) positions of those neighbours among the distinct rows.
        rows: (n,) the row of the array that each distinct row came from.
        n_features: The columns of the array, after flattening.
        n_duplicates: The rows dropped, as copies of another or differing from it only by rounding.
        engine: What found them: `numpy` or `xla`.
        owners: For each row of the array, the position of the distinct row that stands for it.
        most_dimensions: The highest dimension that the columns and the metric allow.
        is_euclidean: False for a precomputed matrix whose distances aren't Euclidean.
        among: From (groups, members) positions to the squared distances within each group, up to
            a common factor. It reads the array, so don't change that while this is in use.
    """

    distances: np.ndarray
    indices: np.ndarray
    rows: np.ndarray
    n_features: int
    n_duplicates: int
    engine: str = "numpy"
    owners: np.ndarray | None = field(default=None, repr=False)
    most_dimensions: float = math.inf
    is_euclidean: bool = True
    among: Callable[[np.ndarray], np.ndarray] = field(default=_without_points, repr=False)


def nearest_neighbors(
    data: Any, n_neighbors: int = 20, *, engine: str = "auto", metric: str = "euclidean"
) -> Neighbors:
    """Find each distinct row's nearest neighbours, exactly, without an N×N matrix.

    Args:
        data: An array or tensor with one point for each index of its first axis, or a SciPy
            sparse matrix, which stays sparse.
        n_neighbors: How many neighbours to find.
        engine: `numpy`, `xla`, or `auto` for the faster here. NumPy searches sparse data, up to
            1,000 rows, and for over 500 neighbours, whichever is asked for.
        metric: `euclidean`; `cosine`, for the distances between the rows scaled to length 1; or
            `precomputed`, if `data` is a square matrix of distances, which NumPy sorts.

    Raises:
        DataError: For NaN, infinity, constant data or too few distinct rows.

    >>> found = nearest_neighbors([[0.0], [1.0], [1.0], [3.0]], 2)
    >>> found.distances.tolist(), found.n_duplicates
    ([[1.0, 3.0], [1.0, 2.0], [2.0, 3.0]], 1)
    """
    k = check_integer("n_neighbors", n_neighbors)
    return neighbors_up_to(data, k, k, checked("engine", engine), metric)


def neighbors_up_to(
    data: Any, least: int, most: int, engine: str, metric: str = "euclidean"
) -> Neighbors:
    """Find `most` neighbours of each row, or as many as there are if that is `least` or more."""
    check_choice("metric", metric, METRICS)
    if metric == "precomputed":
        matrix = DistanceMatrix(data)
        return replace(_search(matrix, least, most, engine), is_euclidean=matrix.is_euclidean)
    if metric == "cosine":
        data = unit_rows(data)
    found = _search_clean_data(data, most, engine) or _search(as_points(data), least, most, engine)
    # Rows scaled to length 1 lie on a sphere, which has one dimension fewer.
    return replace(found, most_dimensions=found.n_features - (metric == "cosine"))


def _search(points: Points, least: int, most: int, engine: str) -> Neighbors:
    """Search, and search again without the twins until there are none."""
    owners = points.first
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
        distances, indices, used = _nearest(points, wanted, engine)
        twins = _first_twins(points, distances[:, :reference], indices)
        keep = np.flatnonzero(twins == np.arange(len(points)))
        if len(keep) == len(points):
            break
        heirs = np.arange(points.n_rows)
        heirs[points.rows] = points.rows[twins]
        owners = heirs[owners]
        points = points.subset(keep)
    order = np.argsort(points.rows)
    return Neighbors(
        distances=distances[order, :k] / points.scale,
        indices=np.argsort(order)[indices[order, :k]],
        rows=points.rows[order],
        n_features=points.n_features,
        n_duplicates=points.n_rows - len(points),
        engine=used,
        owners=np.searchsorted(points.rows[order], owners),
        among=points.subset(order).among,
    )


def _nearest(points: Points, k: int, engine: str) -> tuple[np.ndarray, np.ndarray, str]:
    """Return the scaled distances and indices of the neighbours, and the engine that found them."""
    if isinstance(points, DistanceMatrix):
        return *points.nearest(k), "numpy"
    asked = "numpy" if points.is_sparse else engine
    used = exact.choose_engine(asked, len(points), points.n_features, k)
    return *exact.search(points, k, used), used


def _search_clean_data(data: Any, k: int, engine: str) -> Neighbors | None:
    """Search with XLA, skipping the host's pass over the data, which would keep a GPU waiting.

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
    rows = np.arange(n_rows)
    among = functools.partial(pairs.among, functools.partial(_take, data), width=n_features)
    return Neighbors(distances[:, :k], indices, rows, n_features, 0, "xla", rows, among=among)


def _take(data: Any, rows: np.ndarray) -> np.ndarray:
    """Copy some rows of an array or tensor as float64. The others stay on their device."""
    if isinstance(data, np.ndarray):
        return data[rows].astype(np.float64)
    from keras import ops

    return ops.convert_to_numpy(ops.take(data, rows, axis=0)).astype(np.float64)


def _first_twins(points: Points, distances: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return, for each point, its earliest twin, or the point itself if it has none earlier."""
    tolerance = _TWIN_RATIO * distances[:, -1]
    # A row with very many twins has only twins as neighbours, so the ratio test misses them. Such a
    # cluster is tiny beside the data's range, which is about 1 here. In it, points within a few
    # rounding errors count as twins.
    specks = np.flatnonzero(distances[:, -1] < _TWIN_RATIO)
    for part in chunks(len(specks), points.n_features):
        rounding = 4 * points.epsilon * np.linalg.norm(points.take(specks[part]), axis=1)
        tolerance[specks[part]] = np.maximum(tolerance[specks[part]], rounding)
    rows, places = np.nonzero(distances <= tolerance[:, None])
    if not rows.size:
        return np.arange(len(points))
    # Imported here, since the import takes longer than a small search.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(rows)), (rows, indices[rows, places])), (len(points),) * 2)
    _, groups = connected_components(links, directed=False)
    order = np.argsort(points.rows)
    return order[np.unique(groups[order], return_index=True)[1]][groups]
