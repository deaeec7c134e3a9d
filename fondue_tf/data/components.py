"""The principal components of images, which are read a block at a time."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fondue_tf.data.blocks import chunks
from fondue_tf.data.dataset import Part
from fondue_tf.data.sampling import some

_BLOCK_VALUES = 2**22
_PASSES = 3
_SPARE = 32  # The last axes of a subspace iteration are the least exact, and are dropped.


class Components(NamedTuple):
    """The mean image and the leading axes, flattened.

    Attributes:
        axes: Orthonormal columns, from the one along which the images vary most.
        variances: The variance along each axis.
        total: The variance of all the pixels together.
    """

    mean: np.ndarray
    axes: np.ndarray
    variances: np.ndarray
    total: float


def flat_blocks(part: Part, scale: Callable[[np.ndarray], np.ndarray]) -> Iterator[np.ndarray]:
    """Yield a part's images in blocks, converted to floats by `scale` and flattened to rows."""
    inputs = part.data.inputs
    for span in chunks(len(part.rows), math.prod(inputs.shape[1:]), _BLOCK_VALUES):
        yield scale(inputs[part.rows[span]]).reshape(span.stop - span.start, -1)


def principal_components(
    part: Part, scale: Callable[[np.ndarray], np.ndarray], count: int, most_images: int
) -> Components:
    """Find up to `count` components by subspace iteration (Halko, Martinsson and Tropp, 2011)."""
    part = Part(part.data, part.rows[some(len(part.rows), most_images)])
    images = len(part.rows)
    mean = np.sum([block.sum(axis=0) for block in flat_blocks(part, scale)], axis=0) / images
    count = max(min(count, len(mean), images - 1), 1)
    shape = len(mean), min(count + _SPARE, len(mean), images)
    axes = np.random.default_rng(0).standard_normal(shape, np.float32)
    for _ in range(_PASSES):
        product, total = np.zeros(shape, np.float32), 0.0
        for block in flat_blocks(part, scale):
            block -= mean
            product += block.T @ (block @ axes)
            total += float(np.vdot(block, block))
        axes = np.linalg.qr(product).Q
    scores = np.vstack([(block - mean) @ axes for block in flat_blocks(part, scale)], dtype=float)
    variances, turn = np.linalg.eigh(scores.T @ scores / images)
    turn = turn[:, ::-1][:, :count]
    # An eigenvector's sign is arbitrary, so choose the one that skews the scores positively.
    turn *= np.where(np.sum((scores @ turn) ** 3, axis=0) < 0, -1, 1)
    return Components(mean, axes @ turn.astype(np.float32), variances[::-1][:count], total / images)
