"""Finds exact neighbours from float32 shortlists, redoing in float64 any that may be wrong."""

import numpy as np

from fondue_tf import backend
from fondue_tf.data.blocks import chunks
from fondue_tf.dimension import shortlists
from fondue_tf.dimension.points import Points
from fondue_tf.dimension.shortlists import Shortlist, rounding_error

_MAX_FLOAT64_POINTS = 1_000  # Up to this many points, a float64 search takes only milliseconds.
_MAX_SHORTLISTED = 500
_BLOCK_VALUES = 2**22
_TIE = 1e-9  # Squared distances that differ by less than this fraction count as equal.

# The work, in multiply-adds, above which it pays to compile the search, and to import the backend
# for it. Selecting the nearest costs about as much as 128 more columns.
_WORTH_COMPILING = 3e10
_WORTH_IMPORTING = 3e12


def wants_device(engine: str, n_rows: int, n_features: int, k: int) -> bool:
    """Say whether to run a dense search on the backend. A small one is faster in NumPy."""
    if engine == "numpy" or n_rows <= _MAX_FLOAT64_POINTS or k > _MAX_SHORTLISTED:
        return False
    work = n_rows**2 * (n_features + 128)
    if engine == "xla" or (work >= _WORTH_COMPILING and backend.is_loaded()):
        return True
    return work >= _WORTH_IMPORTING and bool(backend.nvidia_cards())


def choose_engine(engine: str, n_rows: int, n_features: int, k: int) -> str:
    """Return `xla` or `numpy`. Under `auto` a CPU gets NumPy, which is the faster there."""
    if not wants_device(engine, n_rows, n_features, k):
        return "numpy"
    backend.load()
    return "xla" if engine == "xla" or backend.gpu_names() else "numpy"


def search(points: Points, k: int, engine: str) -> tuple[np.ndarray, np.ndarray]:
    """Find each point's `k` nearest others, as sorted scaled distances and as indices."""
    n = len(points)
    if n <= _MAX_FLOAT64_POINTS or k > _MAX_SHORTLISTED or points.is_sparse:
        squared, indices = _search_float64(points, np.arange(n), k)
        return np.sqrt(squared), indices

    found = _shortlist(points, k, engine)
    listed, norms = found.squared.astype(np.float64), found.norms.astype(np.float64)
    listed[found.indices == np.arange(n)[:, None]] = np.inf

    # Centred coordinates were rounded to float32, which blurs distances far below their size.
    blurred = np.flatnonzero(listed.min(axis=1) < 1e-4 * norms + 1e-30)
    rows, places = np.nonzero(np.isfinite(listed[blurred]))
    rows = blurred[rows]
    listed[rows, places] = points.squared_distances(rows, found.indices[rows, places])

    squared, places = _smallest(listed, k)
    indices = np.take_along_axis(found.indices, places, axis=1).astype(np.intp)

    # Find the rows whose shortlist could have missed a neighbour. A missed one would lie within the
    # k-th distance, which bounds its norm and so its rounding error. In whole-number data it would
    # be nearer by at least 1, so a tie needs no second search.
    last = squared[:, -1]
    reach = np.minimum((norms**0.5 + last**0.5) ** 2, norms.max())
    error = rounding_error(points.width, np.float32) * (norms + reach) + 1e-30
    step = points.scale**2 if points.are_integers() else 0.0
    unsure = np.flatnonzero(last - step + error >= found.floor)
    # Sorting by norm gathers each tight cluster into blocks of its own.
    unsure = unsure[np.argsort(norms[unsure], kind="stable")]
    squared[unsure], indices[unsure] = _search_float64(points, unsure, k)
    return np.sqrt(squared), indices


def _shortlist(points: Points, k: int, engine: str) -> Shortlist:
    if engine == "numpy":
        return shortlists.shortlist(points, k + 1)  # Each point is on its own list.
    from fondue_tf.dimension import one_program

    coordinates, _ = shortlists.centred(points)
    return one_program.shortlist(coordinates, k, rows=points.n_rows, centre=False)[0]


def _smallest(values: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the `k` smallest values of each row, in order, and their places."""
    places = np.argsort(values, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(values, places, axis=1), places


def _search_float64(points: Points, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Find candidates by float64 inner products, then compute their distances directly."""
    squared, indices = np.empty((len(queries), k)), np.empty((len(queries), k), np.intp)
    rounding = rounding_error(points.width, np.float64)
    # At most half the matrix at once, so that even a small search never holds all of it.
    budget = min(_BLOCK_VALUES, len(points) ** 2 // 2)
    for block in chunks(len(queries), max(len(points), points.width), budget):
        own = queries[block]
        lower, norms = points.products(own)
        both = norms[own, None] + norms
        lower *= -2
        lower += (1 - rounding) * both
        lower[np.arange(len(own)), own] = np.inf
        upper = lower + 2 * rounding * both
        nearest = np.argpartition(upper, k - 1, axis=1)[:, :k]
        # A point that could at best tie with the k-th is left out, as there may be thousands.
        might_count = lower < (1 - _TIE) * np.take_along_axis(upper, nearest[:, -1:], axis=1)
        np.put_along_axis(might_count, nearest, True, axis=1)
        rows, candidates = np.nonzero(might_count)
        exact = points.squared_distances(own[rows], candidates)
        starts = np.searchsorted(rows, np.arange(len(own)))
        best = np.lexsort((exact, rows))[starts[:, None] + np.arange(k)]
        squared[block], indices[block] = exact[best], candidates[best]
    return squared, indices
