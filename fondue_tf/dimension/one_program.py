"""Shortlists each point's nearest neighbours in one XLA program, which is meant for a GPU.

The program multiplies the points, puts each row's distances into groups, and looks only into the
groups with the smallest minima, which hold all the smallest values. It then measures those
candidates again from differences. The product is first taken in TF32, which is much faster on a
recent GPU. If that leaves any shortlist in doubt, it is taken again in full float32.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from keras import ops

from fondue_tf import backend
from fondue_tf.backend import Tensor
from fondue_tf.dimension.shortlists import Shortlist, rounding_error

# The data is padded to multiples of these, so that every latent size shares one compilation.
ROW_MULTIPLE = 512
LEAST_WIDTH = 1024

_BLOCK_VALUES = 2**27  # 512 MB of distances at once.
_GATHERED_VALUES = 2**29  # 2 GB of candidates' coordinates, should XLA not fuse their gather.
_SPARE = 20  # Candidates beyond those asked for, so that TF32 seldom decides who is in.
_TF32_ERROR = 2.0**-9  # It keeps ten bits of each factor. Relative to |a|² + |b|².


def shortlist(matrix: Any, k: int, *, rows: int, centre: bool) -> tuple[Shortlist, bool]:
    """Find candidates for each row's `k` nearest others, sorted, and say whether all are sure.

    Args:
        matrix: An array or tensor, whose values float32 holds exactly.
        k: How many neighbours are wanted. At most half the rows.
        rows: The rows to make room for, so that dropping duplicates needs no new compilation.
        centre: Whether to subtract the mean before multiplying.
    """
    matrix = ops.reshape(ops.convert_to_tensor(matrix), (matrix.shape[0], -1))
    n, width = matrix.shape
    more = max(LEAST_WIDTH - width, -width % 8)
    block = block_rows(rows, width + more, k)
    padding = (0, block * math.ceil(rows / block) - n), (0, more)
    padded = ops.pad(ops.cast(matrix, "float32"), padding)
    # As floats, since TensorFlow keeps integers on the host, and the GPU would wait for them.
    numbers = np.array([n, centre / n, rounding_error(width, np.float32)], np.float32)
    *parts, sure = _program(k, block)(padded, numbers)
    return Shortlist(*(ops.convert_to_numpy(part)[:n] for part in parts)), bool(sure)


def block_rows(rows: int, width: int, k: int) -> int:
    """Return how many queries to take at a time: even blocks, each within both limits."""
    most = max(min(_BLOCK_VALUES // rows, _GATHERED_VALUES // ((k + _SPARE) * width)), 1)
    unit = min(ROW_MULTIPLE, 2 ** int(math.log2(most)))
    n_blocks = math.ceil(rows / (most // unit * unit))
    return unit * math.ceil(rows / n_blocks / unit)


def _fast_products(left: Tensor, right: Tensor) -> Tensor:
    """Compute `left @ right.T` in the device's default precision."""
    return ops.matmul(left, ops.transpose(right))


@functools.cache
def _program(k: int, block: int) -> Callable[[Tensor, Tensor], tuple[Tensor, ...]]:
    """Make the compiled search, which takes `block` queries at a time."""
    count = k + _SPARE

    def search(matrix: Tensor, numbers: Tensor) -> tuple[Tensor, ...]:
        rows, width = matrix.shape
        is_point = ops.arange(rows, dtype="float32") < numbers[0]
        centred = ops.where(is_point[:, None], matrix - ops.sum(matrix, axis=0) * numbers[1], 0.0)
        norms = ops.sum(ops.square(centred), axis=1)
        barred = ops.where(is_point, norms, np.inf)

        def visit(i: Tensor, found: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            start = i * block
            own = start + ops.arange(block, dtype="int32")
            own_norms = ops.slice(norms, (start,), (block,))
            is_padding = ops.logical_not(ops.slice(is_point, (start,), (block,)))

            def attempt(multiply: Callable[..., Tensor], extra: float) -> tuple[Tensor, ...]:
                products = multiply(ops.slice(centred, (start, 0), (block, width)), centred)
                squared = own_norms[:, None] + barred - 2 * products
                squared = ops.where(own[:, None] == ops.arange(rows), np.inf, squared)
                indices, floor = _smallest(squared, count)
                queries = ops.slice(matrix, (start, 0), (block, width))
                differences = ops.take(matrix, indices, axis=0) - queries[:, None]
                negated, order = ops.top_k(-ops.sum(ops.square(differences), axis=-1), count)
                # A missed neighbour would be nearer than the last candidate, which bounds its norm.
                reach = ops.square(ops.sqrt(own_norms) + ops.sqrt(-negated[:, -1]))
                size = own_norms + ops.minimum(reach, ops.max(norms))
                floor = floor - extra * size
                error = numbers[2] * size + 1e-30
                sure = ops.logical_or(error - negated[:, k - 1] < floor, is_padding)
                return ops.take_along_axis(indices, order, axis=1), -negated, floor, ops.all(sure)

            fast = attempt(_fast_products, _TF32_ERROR)
            new = ops.cond(fast[3], lambda: fast, lambda: attempt(backend.inner_products, 0.0))
            return (
                ops.slice_update(found[0], (start, 0), new[0]),
                ops.slice_update(found[1], (start, 0), new[1]),
                ops.slice_update(found[2], (start,), new[2]),
                ops.logical_and(found[3], new[3]),
            )

        empty = ops.zeros((rows, count), "int32"), ops.zeros((rows, count)), ops.zeros((rows,))
        in_range = ops.max(norms) < 1e36  # NaN fails this too.
        *found, sure = ops.fori_loop(0, rows // block, visit, (*empty, in_range))
        return *found, norms, sure

    return backend.jit(search)


def _smallest(values: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Find the places of each row's `count` smallest values, and the next smallest value."""
    rows, length = values.shape
    group = math.gcd(length, 2 ** int(math.log2(length / (count + 1)) / 2))
    n_groups = length // group
    _, groups = ops.top_k(-ops.min(ops.reshape(values, (rows, group, n_groups)), axis=1), count + 1)
    members = ops.arange(0, length, n_groups, dtype="int32")[:, None]
    places = ops.reshape(groups[:, None] + members, (rows, -1))
    negated, best = ops.top_k(-ops.take_along_axis(values, places, axis=1), count + 1)
    return ops.take_along_axis(places, best[:, :-1], axis=1), -negated[:, -1]
