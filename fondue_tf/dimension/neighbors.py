"""One neighbour search, for every estimator and every k."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fondue_tf.datasets.blocks import chunks
from fondue_tf.dimension import exact
from fondue_tf.dimension.points import Points
from fondue_tf.errors import TooFewPointsError, check_integer

# Rows closer than this fraction of their 20th neighbour's distance differ only by rounding.
_TWIN_RATIO = 1e-5
_TWIN_REFERENCE = 20


@dataclass(frozen=True, eq=False)
class Neighbors:
    """The nearest neighbours of the distinct rows of an array. Any estimator's `fit` takes one.

    Attributes:
        distances: (n, k) Euclidean distances, ascending along each row, all above zero.
        indices: (n, k) positions of those neighbours among the distinct rows.
        rows: (n,) the row of the array that each distinct row came from.
        n_features: The columns of the array, after flattening.
        n_duplicates: The rows dropped, as copies of another or differing from it only by rounding.
    """

    distances: np.ndarray
    indices: np.ndarray
    rows: np.ndarray
    n_features: int
    n_duplicates: int


def nearest_neighbors(data: Any, n_neighbors: int = 20) -> Neighbors:
    """Find each distinct row's nearest neighbours, exactly, without an N×N matrix.

    Args:
        data: An array with one point for each index of its first axis.
        n_neighbors: How many neighbours to find.

    Raises:
        DataError: For NaN, infinity, constant data or too few distinct rows.

    >>> found = nearest_neighbors([[0.0], [1.0], [1.0], [3.0]], 2)
    >>> found.distances.tolist(), found.n_duplicates
    ([[1.0, 3.0], [1.0, 2.0], [2.0, 3.0]], 1)
    """
    k = check_integer("n_neighbors", n_neighbors)
    points = Points(data)
    # Sorted or periodic rows would crowd their neighbours into few of the kernel's slots.
    points = points.subset(np.random.default_rng(0).permutation(len(points)))
    while True:
        if len(points) <= k:
            raise TooFewPointsError(
                f"Too few distinct rows: {k} neighbours need at least {k + 1}, and the data has "
                f"{len(points):,} among its {points.n_rows:,}. Give more rows, or lower k."
            )
        # The test for twins mustn't depend on k, or one search couldn't serve every k.
        reference = min(_TWIN_REFERENCE, len(points) // 2)
        distances, indices = exact.search(points, max(k, reference))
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
    )


def _without_twins(points: Points, distances: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """The points left when each group that differs only by rounding keeps its first row."""
    tolerance = _TWIN_RATIO * distances[:, -1]
    # A row with very many twins has only twins for neighbours. They are a speck beside the data's
    # range, which is about 1 here, and within a few last places of one another.
    specks = np.flatnonzero(distances[:, -1] < _TWIN_RATIO)
    for part in chunks(len(specks), points.n_features):
        rounding = 4 * points.epsilon * np.linalg.norm(points.take(specks[part]), axis=1)
        tolerance[specks[part]] = np.maximum(tolerance[specks[part]], rounding)
    rows, places = np.nonzero(distances <= tolerance[:, None])
    links = coo_array((np.ones(len(rows)), (rows, indices[rows, places])), (len(points),) * 2)
    _, groups = connected_components(links, directed=False)
    order = np.argsort(points.rows)
    return np.sort(order[np.unique(groups[order], return_index=True)[1]])
