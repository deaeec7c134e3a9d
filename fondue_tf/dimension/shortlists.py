"""Shortlists each point's nearest neighbours on the CPU, from float32 matrix products.

The distances are computed a tile at a time. A tile serves its rows and its columns alike, so half
of the tiles are never computed. Each point keeps its nearest candidates so far, and looks only at
the few values of a tile that could join them.

A candidate is one int64 key. From the highest bits down, it holds the point's place in its tile,
the bits of the float32 distance, which sort as the distance does, and the candidate's index. So one
sort ranks the candidates of a whole tile, and the result doesn't depend on the threads' order.
"""

import functools
import itertools
import math
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from fondue_tf import backend
from fondue_tf.data.blocks import chunks
from fondue_tf.dimension.points import Points
from fondue_tf.records.limits import MAX_POINTS

_TILE = 2048  # The most points in a tile. With several tiles, each has at least half as many.
_INDEX_BITS = MAX_POINTS.bit_length()
_PLACE_SHIFT = _INDEX_BITS + 31
_SPARE = 3  # Extra candidates, so that rounding seldom pushes a true neighbour off the list.
_MAX_THREADS = 16

_thread_pools = functools.cache(ThreadpoolController)


class Shortlist(NamedTuple):
    """The candidates for each point's nearest neighbours. Distances are squared and scaled.

    Attributes:
        indices: (n, candidates) positions among the points. A point may be on its own list.
        squared: (n, candidates) distances, from float32 differences.
        floor: (n,) a lower bound, up to rounding, on the distance to any point off the list.
        norms: (n,) each point's squared distance from the centre.
    """

    indices: np.ndarray
    squared: np.ndarray
    floor: np.ndarray
    norms: np.ndarray


def shortlist(points: Points, count: int) -> Shortlist:
    """Find at least `count` candidates for each point. `count` may be up to 1,000."""
    kept = min(count + _SPARE + 1, len(points))  # The last one kept gives the floor.
    n_tiles = math.ceil(len(points) / _TILE)
    edges = [len(points) * i // n_tiles for i in range(n_tiles + 1)]
    tiles = [_Tile(slice(*ends), kept) for ends in itertools.pairwise(edges)]
    coordinates, norms = centred(points)

    def visit(a: _Tile, b: _Tile) -> None:
        # For a tile on the diagonal, NumPy sees the symmetry and computes half.
        halves = coordinates[a.points] @ coordinates[b.points].T
        np.subtract(norms[b.points] / 2, halves, out=halves)
        halves += norms[a.points, None] / 2
        a.offer(halves, b.points.start, axis=1)
        if a is not b:
            b.offer(halves, a.points.start, axis=0)

    def measure(part: slice) -> np.ndarray:
        difference = coordinates.take(indices[part], axis=0)
        difference -= coordinates[part, None]
        return np.vecdot(difference, difference)

    pairs = [*zip(tiles, tiles, strict=True), *itertools.combinations(tiles, 2)]
    # Only the matrix products are multithreaded, so several tiles are processed at once to use all
    # the cores.
    threads = min(backend.cpu_count(), len(pairs), _MAX_THREADS)
    pool = ThreadPoolExecutor(threads)
    try:
        with _thread_pools().limit(limits=backend.cpu_count() // threads, user_api="blas"):
            list(pool.map(lambda pair: visit(*pair), pairs))
            indices = np.concatenate([tile.keys[:, :-1] for tile in tiles]) % 2**_INDEX_BITS
            parts = chunks(len(points), kept * points.width, 2**18)
            squared = np.concatenate(list(pool.map(measure, parts)))
    finally:
        pool.shutdown(cancel_futures=True)  # Ctrl-C shouldn't wait for the remaining tiles.
    return Shortlist(indices, squared, 2 * np.concatenate([tile.limits for tile in tiles]), norms)


def rounding_error(width: int, dtype: type[np.floating]) -> float:
    """Bound the error of |a|² + |b|² − 2a·b, relative to |a|² + |b|².

    It is the worst case up to 64 columns. Beyond, it grows as the square root of the length of the
    sum, as rounding errors do (Higham and Mary, 2019), with a margin of eight.
    """
    return (min(width, 8 * math.sqrt(width)) + 12) * float(np.finfo(dtype).eps) / 2


def centred(points: Points) -> tuple[np.ndarray, np.ndarray]:
    """Return the centred points in float32, and their squared norms."""
    centre = points.centre(np.arange(len(points)))
    coordinates = np.empty((len(points), points.width), np.float32)
    norms = np.empty(len(points), np.float32)
    for part in chunks(len(points), points.n_features):
        block = points.take(part)
        block -= centre
        coordinates[part] = block
        norms[part] = np.vecdot(block, block)
    return coordinates, norms


class _Tile:
    """Holds the nearest candidates so far of some consecutive points.

    Attributes:
        keys: (points, kept) the candidates, nearest first, once there are any.
        limits: Half the squared distance of each point's last candidate.
    """

    def __init__(self, points: slice, kept: int) -> None:
        self.points, self._kept = points, kept
        self.keys = np.empty(0, np.int64)
        self.limits = np.empty(0, np.float32)
        self._lock = threading.Lock()

    def offer(self, halves: np.ndarray, first: int, axis: int) -> None:
        """Merge in the candidates along an axis of half squared distances, indexed from `first`."""
        limits = self.limits
        if not limits.size:
            limits = np.partition(halves, self._kept - 1, axis).take(self._kept - 1, axis)
        near = np.flatnonzero(halves <= np.expand_dims(np.maximum(limits, 0), axis))
        rows, columns = np.divmod(near, halves.shape[1])
        places, others = (rows, columns) if axis else (columns, rows)
        # Rounding can make a distance negative, and then its bits are a negative integer.
        bits = np.maximum(halves.take(near).view(np.int32), 0, dtype=np.int64)
        offered = places << _PLACE_SHIFT | bits << _INDEX_BITS | others + first
        with self._lock:
            keys = np.sort(np.concatenate([self.keys.ravel(), offered]))
            starts = np.searchsorted(keys, np.arange(len(limits)) << _PLACE_SHIFT)
            self.keys = keys[starts[:, None] + np.arange(self._kept)]
            last = self.keys[:, -1] % 2**_PLACE_SHIFT >> _INDEX_BITS
            self.limits = last.astype(np.int32).view(np.float32)
