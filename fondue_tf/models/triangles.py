"""Lower triangular factors, from the n(n + 1)/2 outputs of a layer."""

import math

import numpy as np
from keras import ops

from fondue_tf.backend import Tensor

START_GAIN = 0.1  # shrinks a layer's first weights, so that a factor starts near its diagonal


def count(side: int) -> int:
    """The entries of a triangle: the parameter count of the RP paper's Table 1."""
    return side * (side + 1) // 2


def split(values: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """The diagonal, (n, side), and what lies below it, (n, side, side), from (n, count(side)).

    The entries below are divided by √side. Otherwise Adam's jitter in so many of them would add
    a KL that grows as the square of the side.
    """
    # Folding the vector on itself fills the triangle with no gather, whose gradient is slow.
    square = ops.concatenate([values[:, side:], ops.flip(values, axis=1)], axis=1)
    square = ops.reshape(square, (-1, side, side))
    return diagonal(square), square * (np.tri(side, k=-1, dtype="float32") / math.sqrt(side))


def on_diagonal(side: int) -> np.ndarray:
    """1 for each value that `split` puts on the diagonal, and 0 for the others."""
    places = np.arange(count(side))
    chosen = np.concatenate([places[side:], places[::-1]])[:: side + 1]
    return np.isin(places, chosen).astype("float32")


def join(along: Tensor, below: Tensor) -> Tensor:
    """The triangles that have these parts."""
    return below + along[:, :, None] * identity(below.shape[-1])


def diagonal(matrices: Tensor) -> Tensor:
    """(n, side) from (n, side, side)."""
    side = matrices.shape[-1]
    return ops.reshape(matrices, (-1, side * side))[:, :: side + 1]


def identity(side: int) -> np.ndarray:
    """The identity matrix, as a constant."""
    return np.eye(side, dtype="float32")


def times(matrices: Tensor, vectors: Tensor) -> Tensor:
    """Each matrix times its own vector."""
    return ops.sum(matrices * vectors[:, None, :], axis=-1)
