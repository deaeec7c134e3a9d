"""The compiled part of the neighbour search: shortlists from float32 products, a tile at a time.

A top-k for every tile would cost more than the tile's matrix product. Instead each candidate
belongs to one of `SLOTS` slots, by its index, and each query keeps the few nearest candidates of
each slot. That takes only elementwise minima and maxima, and a tile serves its rows and its
columns alike, so half the tiles are never computed. One top-k for each query comes last.

A candidate travels as an int32 key: the bits of its float32 squared distance, which sort as the
distance does, with the lowest ones replaced by its index divided by `SLOTS`.
"""

import functools
import itertools
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import NamedTuple

import numpy as np
from keras import ops
from threadpoolctl import ThreadpoolController

from fondue_tf import backend
from fondue_tf.backend import Tensor
from fondue_tf.datasets.blocks import chunks
from fondue_tf.dimension.points import Points

SLOTS = 125
TILE = 1000
_GROUPS = TILE // SLOTS
_SPARE = 3  # candidates beyond those asked for, so that rounding seldom decides who is in
_FAR = np.float32(1e30)  # the squared norm of padding, which no point comes near
_MAX_THREADS = 16
_NARROW = 64  # Up to so many columns, as in most latents, share one compilation.
_BLAS_WIDTH = 256  # On a CPU, BLAS multiplies wider tiles faster than XLA does.
_GATHER_VALUES = 2**17


class Shortlist(NamedTuple):
    """Each point's candidates, itself among them. Distances are squared and scaled."""

    indices: np.ndarray  # (n, candidates)
    squared: np.ndarray  # (n, candidates), from float32 differences
    floor: np.ndarray  # (n,): by the product, no point off the list is nearer than this
    norms: np.ndarray  # (n,): squared distance from the centre


class _Tile(NamedTuple):
    host: np.ndarray
    coordinates: Tensor
    norms: Tensor
    first_group: Tensor


def shortlist(points: Points, count: int) -> Shortlist:
    """Find at least `count` candidates for each point's nearest, among more than `TILE` points."""
    n_tiles = math.ceil(len(points) / TILE)
    # A slot that fills up with true neighbours lowers `floor`, and its row is redone. Make that
    # rare; less so where the slots take much memory, or rows are as cheap to redo as latents are.
    rare = 1e-2 if points.width <= _NARROW else 1e-9 * max(len(points), 10_000)
    depth = next(d for d in itertools.count(2) if math.comb(count, d) < rare * SLOTS ** (d - 1))
    mask = _int32(2 ** (n_tiles * _GROUPS).bit_length() - 1)
    empty = ops.convert_to_tensor(np.full((SLOTS, TILE), _FAR).view(np.int32))
    # Strips form a pipeline: each takes what the tiles have kept so far from the strip above,
    # adds its own points as candidates, and hands it on. So nothing is shared between threads.
    inboxes: list[SimpleQueue] = [SimpleQueue() for _ in range(n_tiles + 1)]
    for _ in range(n_tiles):
        inboxes[0].put([empty] * depth)

    def strip(i: int) -> list[np.ndarray]:
        try:
            rows = _transposed(inboxes[i].get())
            for j in range(i + 1, n_tiles):
                rows, columns = _visit(tiles[i], tiles[j], rows, inboxes[i].get(), mask)
                inboxes[i + 1].put(columns)
        finally:
            inboxes[i + 1].put(None)  # After an error, the next strip fails rather than waits.
        rows, _ = _visit(tiles[i], tiles[i], rows, [empty] * depth, mask)
        indices, floor = _selector(count + _SPARE)(rows, mask)
        squared = _from_differences(coordinates, tiles[i].coordinates, indices)
        return [ops.convert_to_numpy(part) for part in (indices, squared, floor, tiles[i].norms)]

    # XLA runs much of a kernel on one core, so several strips run at once.
    threads = min(backend.cpu_count(), n_tiles, _MAX_THREADS)
    pool = ThreadPoolExecutor(threads)
    try:
        with _thread_pools().limit(limits=backend.cpu_count() // threads, user_api="blas"):
            host, norms = _centred(points, n_tiles, pool)
            coordinates = backend.to_device(host)
            tiles = [
                _Tile(host[s], coordinates[s], ops.array(norms[s]), _int32(s.start // SLOTS))
                for s in chunks(len(host), 1, TILE)
            ]
            parts = list(pool.map(strip, range(n_tiles)))
    finally:
        pool.shutdown(cancel_futures=True)  # Ctrl-C shouldn't wait for the remaining strips.
    return Shortlist(*(np.concatenate(part)[: len(points)] for part in zip(*parts, strict=True)))


def _int32(value: int) -> Tensor:
    """A number as a tensor, so that a kernel isn't compiled again for each value."""
    return ops.convert_to_tensor(value, "int32")


def _centred(points: Points, n_tiles: int, pool: ThreadPoolExecutor) -> tuple[np.ndarray, ...]:
    """The centred points in float32, padded to whole tiles, and their squared norms."""
    centre = points.centre(np.arange(len(points)))
    multiple = _NARROW if points.width <= 512 else 16
    coordinates = backend.aligned_zeros(n_tiles * TILE, points.width + -points.width % multiple)
    norms = np.full(n_tiles * TILE, _FAR)

    def fill(part: slice) -> None:
        block = points.take(part)
        block -= centre
        coordinates[part, : points.width] = block
        norms[part] = np.vecdot(block, block)

    list(pool.map(fill, chunks(len(points), points.n_features)))
    return coordinates, norms


def _visit(
    a: _Tile, b: _Tile, rows: list[Tensor], columns: list[Tensor], mask: Tensor
) -> tuple[list[Tensor], list[Tensor]]:
    """Offer `b`'s points to the slots of `a`'s (`rows`), and `a`'s to those of `b`'s."""
    if a.host.shape[1] > _BLAS_WIDTH and not backend.gpu_names():
        # For a tile on the diagonal, NumPy sees the symmetry and computes half.
        products = backend.to_device(
            np.matmul(a.host, b.host.T, out=backend.aligned_zeros(TILE, TILE))
        )
    else:
        products = _products(a.coordinates, b.coordinates)
    return _offer(products, (a.norms, b.norms), (a.first_group, b.first_group), rows, columns, mask)


_products = backend.jit(backend.inner_products)
_thread_pools = functools.cache(ThreadpoolController)


@backend.jit
def _offer(
    products: Tensor,
    norms: tuple[Tensor, Tensor],
    first_groups: tuple[Tensor, Tensor],
    rows: list[Tensor],
    columns: list[Tensor],
    mask: Tensor,
) -> tuple[list[Tensor], list[Tensor]]:
    squared = norms[0][:, None] + norms[1][None, :] - 2 * products
    bits = ops.bitwise_and(ops.view(squared, "int32"), ops.bitwise_not(mask))
    return (
        _insert(rows, ops.split(bits, _GROUPS, axis=1), first_groups[1]),
        _insert(columns, ops.split(bits, _GROUPS, axis=0), first_groups[0]),
    )


def _insert(kept: list[Tensor], groups: list[Tensor], first_group: Tensor) -> list[Tensor]:
    """Insert groups of one candidate for each slot into the sorted keys that the slots hold."""
    kept = list(kept)
    for offset, bits in enumerate(groups):
        keys = bits + (first_group + offset)
        for level, held in enumerate(kept):
            kept[level], keys = ops.minimum(held, keys), ops.maximum(held, keys)
    return kept


@backend.jit
def _transposed(kept: list[Tensor]) -> list[Tensor]:
    return [ops.transpose(level) for level in kept]


@functools.cache
def _selector(count: int) -> Callable[[list[Tensor], Tensor], tuple[Tensor, Tensor]]:
    def select(kept: list[Tensor], mask: Tensor) -> tuple[Tensor, Tensor]:
        keys = ops.concatenate(kept[:-1], axis=1)
        # XLA's fast top-k is for floats.
        _, positions = ops.top_k(-ops.view(keys, "float32"), count + 1)
        best = ops.take_along_axis(keys, positions, axis=1)
        indices = ops.bitwise_and(best, mask) * SLOTS + positions % SLOTS
        # Whatever a slot lost is no nearer than the last key that it holds.
        floor = ops.minimum(best[:, -1], ops.min(kept[-1], axis=1))
        return indices[:, :-1], ops.view(ops.bitwise_and(floor, ops.bitwise_not(mask)), "float32")

    return backend.jit(select)


@backend.jit
def _from_differences(coordinates: Tensor, queries: Tensor, indices: Tensor) -> Tensor:
    """The squared distance from each query to each of its candidates."""
    count, width = indices.shape[1], queries.shape[1]
    # On a CPU, gather no more rows at a time than the cache holds.
    budget = _GATHER_VALUES * (256 if backend.gpu_names() else 1) // (count * width)
    step = max(s for s in range(1, TILE + 1) if TILE % s == 0 and s <= max(budget, 1))

    def body(i: Tensor, squared: Tensor) -> Tensor:
        start = (i * step, 0)
        candidates = ops.take(coordinates, ops.slice(indices, start, (step, count)), axis=0)
        difference = candidates - ops.slice(queries, start, (step, width))[:, None]
        return ops.slice_update(squared, start, ops.sum(ops.square(difference), axis=-1))

    return ops.fori_loop(0, TILE // step, body, ops.zeros((TILE, count), "float32"))
