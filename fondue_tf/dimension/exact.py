"""Exact nearest neighbours: keep the float32 shortlists that must be right, and redo the rest."""

import math

import numpy as np

from fondue_tf import backend
from fondue_tf.datasets.blocks import chunks
from fondue_tf.dimension.points import Points

_MAX_COMPILED_NEIGHBORS = 200  # beyond this the slots grow too deep to pay
_MAX_UNCOMPILED_POINTS = 1_000  # so few take less time than importing Keras does
_BLOCK_VALUES = 2**22


def search(points: Points, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Each point's `k` nearest others, as sorted scaled distances and as indices."""
    n = len(points)
    if n <= _MAX_UNCOMPILED_POINTS or k > _MAX_COMPILED_NEIGHBORS:
        squared, indices = _search_float64(points, np.arange(n), k)
        return np.sqrt(squared), indices
    backend.load()
    from fondue_tf.dimension import kernels

    found = kernels.shortlist(points, k + 1)
    listed, norms = found.squared.astype(np.float64), found.norms.astype(np.float64)
    listed[found.indices == np.arange(n)[:, None]] = np.inf

    # Centred coordinates were rounded to float32, which blurs distances far below their size.
    blurred = np.flatnonzero(listed.min(axis=1) < 1e-4 * norms + 1e-30)
    rows, places = np.nonzero(np.isfinite(listed[blurred]))
    rows = blurred[rows]
    listed[rows, places] = points.squared_distances(rows, found.indices[rows, places])

    squared, places = _smallest(listed, k)
    indices = np.take_along_axis(found.indices, places, axis=1).astype(np.intp)

    # A missed neighbour would lie within the k-th distance, which bounds its norm and so the
    # error of its product. On whole numbers it would be nearer by 1 at least, so ties are safe.
    last = squared[:, -1]
    reach = np.minimum((norms**0.5 + last**0.5) ** 2, norms.max())
    error = _rounding(points.width, np.float32) * (norms + reach) + 1e-30
    step = points.scale**2 if points.are_integers() else 0.0
    unsure = np.flatnonzero(last - step + error >= found.floor)
    # Sorting by norm gathers each tight cluster into blocks of its own.
    unsure = unsure[np.argsort(norms[unsure], kind="stable")]
    squared[unsure], indices[unsure] = _search_float64(points, unsure, k)
    return np.sqrt(squared), indices


def _rounding(width: int, dtype: type[np.floating]) -> float:
    """A bound on the error of |a|² + |b|² − 2a·b, relative to |a|² + |b|².

    It is the worst case up to 64 columns. Beyond, it grows as the square root of the length of the
    sum, as rounding errors do (Higham and Mary, 2019), with a margin of eight.
    """
    return (min(width, 8 * math.sqrt(width)) + 12) * float(np.finfo(dtype).eps) / 2


def _smallest(values: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The `k` smallest values of each row, in order, and their places."""
    places = np.argsort(values, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(values, places, axis=1), places


def _search_float64(points: Points, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Search by float64 products, then take from differences every distance that might count."""
    squared, indices = np.empty((len(queries), k)), np.empty((len(queries), k), np.intp)
    rounding = _rounding(points.width, np.float64)
    # At most half the matrix at once, so that even a small search never holds all of it.
    budget = min(_BLOCK_VALUES, len(points) ** 2 // 2)
    for block in chunks(len(queries), max(len(points), points.width), budget):
        own = queries[block]
        centre = points.centre(own)
        near = points.take(own) - centre
        lower, norms = np.empty((len(own), len(points))), np.empty(len(points))
        for part in chunks(len(points), points.n_features, _BLOCK_VALUES // 8):
            others = points.take(part) - centre
            lower[:, part] = -2 * near @ others.T
            norms[part] = np.vecdot(others, others)
        both = norms[own, None] + norms
        lower += (1 - rounding) * both
        lower[np.arange(len(own)), own] = np.inf
        upper = lower + 2 * rounding * both
        upper.partition(k - 1, axis=1)
        rows, candidates = np.nonzero(lower <= upper[:, k - 1, None])
        exact = points.squared_distances(own[rows], candidates)
        starts = np.searchsorted(rows, np.arange(len(own)))
        best = np.lexsort((exact, rows))[starts[:, None] + np.arange(k)]
        squared[block], indices[block] = exact[best], candidates[best]
    return squared, indices
