"""Λ, a datum's fixed orthonormal projection, and what the covariances that use it share.

The paper stores a matrix for each training datum. Here Λ is a function of the seed and the
datum's content, so it exists for new data too, and a training stores it only if there is room. This
function is part of the file format: a saved model must get the same projections from every release.
"""

import math
from typing import Any

import numpy as np
from keras import ops

from fondue_tf import backend
from fondue_tf.backend import Tensor
from fondue_tf.errors import ConfigError
from fondue_tf.models import triangles
from fondue_tf.records.seeds import derive_seed
from fondue_tf.records.settings import checked

DEFAULT_RANK = 0.1


class Projected(triangles.Triangular):
    """A covariance built on ΛQ, where Λ is latent_dim × n and Q is an n × n triangle.

    Args:
        rank: n. An integer is a count, and a float is a fraction of the latent size.
    """

    def __init__(self, rank: int | float = DEFAULT_RANK, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rank = checked("rank", rank)

    def attach(self, latent_dim: int, seed: int) -> None:
        super().attach(latent_dim, seed)
        is_count = isinstance(self.rank, int)
        self.n = int(self.rank) if is_count else max(1, round(self.rank * latent_dim))
        if self.n > latent_dim:
            raise ConfigError(
                f"rank is {self.n}, above the latent size of {latent_dim}. Lower it, or give a "
                "fraction of the latent size, such as 0.1."
            )

    @property
    def values_per_datum(self) -> int:
        return self.latent_dim * self.n

    def projection(self, inputs: Tensor) -> Tensor:
        """Λ for each datum of a preprocessed batch: (batch, latent_dim, n)."""
        count, seed = self.latent_dim * self.n, self.seed
        normals = backend.fused(lambda x: _normals(_keys(x, seed), count, seed), inputs)
        return ops.stop_gradient(orthonormal(ops.reshape(normals, (-1, self.latent_dim, self.n))))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "rank": self.rank}


def orthonormal(normals: Tensor) -> Tensor:
    """Q of the QR decomposition in which R has a positive diagonal, which makes it unique."""
    _, size, n = normals.shape
    if size >= max(2 * n, n + 8):
        # R is the Cholesky factor of AᵀA, which is several times quicker to get. That squares the
        # condition number, but normals this tall are well conditioned.
        lower, wide = ops.cholesky(backend.gram(normals)), ops.transpose(normals, (0, 2, 1))
        return ops.transpose(ops.solve_triangular(lower, wide, lower=True), (0, 2, 1))
    q, r = ops.qr(normals)
    return q * ops.where(triangles.diagonal(r) < 0, -1.0, 1.0)[:, None, :]


def _keys(inputs: Tensor, seed: int) -> Tensor:
    """A 32-bit hash of each datum. Rounding first hides the last bits of x/255, which vary."""
    size = math.prod(inputs.shape[1:])
    values = ops.round(ops.reshape(inputs, (-1, size)) * 255)
    integers = ops.cast(ops.clip(values, -(2.0**30), 2.0**30), "int32")
    return _mix(ops.sum(integers * (_salts(size, seed, "datum") | 1), axis=1))


def _normals(keys: Tensor, count: int, seed: int) -> Tensor:
    """`count` standard normals for each key, from a counter-based generator."""
    bits = _mix(ops.bitwise_xor(keys[:, None], _salts(count, seed, "counter")))
    uniform = (ops.cast(ops.right_shift(bits, 9), "float32") + 0.5) * 2.0**-22  # in (−1, 1)
    return math.sqrt(2) * ops.erfinv(uniform)


def _salts(count: int, seed: int, purpose: str) -> np.ndarray:
    sequence = np.random.SeedSequence(derive_seed(seed, "projection", purpose))
    return sequence.generate_state(count).view(np.int32)


def _mix(bits: Tensor) -> Tensor:
    """MurmurHash3's finaliser, in int32, whose products wrap around on every backend."""

    def folded(x: Tensor, shift: int) -> Tensor:
        return ops.bitwise_xor(x, ops.bitwise_and(ops.right_shift(x, shift), 2 ** (32 - shift) - 1))

    bits = folded(bits, 16) * (0x85EBCA6B - 2**32)
    bits = folded(bits, 13) * (0xC2B2AE35 - 2**32)
    return folded(bits, 16)
