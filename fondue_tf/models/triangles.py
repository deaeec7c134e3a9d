"""Lower triangular factors, from the n(n + 1)/2 outputs of a layer."""

import math
from typing import Any

import numpy as np
from keras import ops

from fondue_tf.backend import Tensor
from fondue_tf.models.covariance import Covariance
from fondue_tf.records.settings import checked

START_GAIN = 0.1  # shrinks a layer's first weights, so that a factor starts near its diagonal

_TINY = 1e-20  # keeps log Q²ᵢᵢ and its gradient finite where Qᵢᵢ crosses zero


class Triangular(Covariance):
    """A covariance with a lower triangular factor Q.

    Args:
        triangle: `scaled` divides the entries under the diagonal by √side. Otherwise Adam's jitter
            in so many of them adds a KL that grows as the square of the side. `plain` leaves
            them undivided. `free` takes all of Q as the layer gives it, as the RP paper does. Its
            diagonal then starts around 0, where the KL is infinite, and it trains far worse.
    """

    def __init__(self, triangle: str = "scaled", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.form = checked("triangle", triangle)

    @property
    def is_free(self) -> bool:
        return self.form == "free"

    def split(self, values: Tensor, side: int) -> tuple[Tensor, Tensor]:
        """The diagonal, (n, side), and what is below it, (n, side, side), from (n, count(side))."""
        # Folding the vector on itself fills the triangle with no gather, whose gradient is slow.
        square = ops.concatenate([values[:, side:], ops.flip(values, axis=1)], axis=1)
        square = ops.reshape(square, (-1, side, side))
        divisor = math.sqrt(side) if self.form == "scaled" else 1
        return diagonal(square), square * (np.tri(side, k=-1, dtype="float32") / divisor)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "triangle": self.form}


def count(side: int) -> int:
    """The entries of a triangle: the parameter count of the RP paper's Table 1."""
    return side * (side + 1) // 2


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


def log_squares(values: Tensor) -> Tensor:
    """log Q²ᵢᵢ, for a diagonal that may have either sign."""
    return ops.log(ops.square(values) + _TINY)


def identity(side: int) -> np.ndarray:
    """The identity matrix, as a constant."""
    return np.eye(side, dtype="float32")


def times(matrices: Tensor, vectors: Tensor) -> Tensor:
    """Each matrix times its own vector."""
    return ops.sum(matrices * vectors[:, None, :], axis=-1)
