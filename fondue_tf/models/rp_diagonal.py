"""A random projection added to a diagonal, whose loss is a true bound."""

from typing import Any

import numpy as np
from keras import ops

from fondue_tf import backend
from fondue_tf.backend import Tensor
from fondue_tf.models import distributions, triangles
from fondue_tf.models.covariance import Parameters
from fondue_tf.models.networks import serializable
from fondue_tf.models.projections import Projected

_START = 0.1  # Q = 0 is a stationary point, so the diagonal of Q starts beside it.


@serializable
class RandomProjectionPlusDiagonal(Projected):
    """Σ = diag(σ²) + UUᵀ with U = ΛQ, and z = μ + σε₁ + Uε₂. This variant is ours.

    With W = U/σ by rows and C = chol(I + WᵀW), log |Σ| = Σ log σ² + 2 Σ log Cᵢᵢ, at O(Jn²).
    That has no pole at Qᵢᵢ = 0, and a `free` triangle is the same here as a `plain` one.

    Args:
        rank: n. An integer is a count, and a float is a fraction of the latent size.
    """

    def build(self, features_shape: tuple[int, ...]) -> None:
        start = self.start_log_variance
        self.log_variance = self.head("log_variance", self.latent_dim, features_shape, bias=start)
        units = triangles.count(self.n)
        self.triangle = self.head("triangle", units, features_shape, triangles.START_GAIN)

    @property
    def noise_dim(self) -> int:
        return self.latent_dim + self.n

    def call(self, features: Tensor, inputs: Tensor, projections: Tensor = None) -> Parameters:
        projections = self.projection(inputs) if projections is None else projections
        diagonal, below = self.split(self.triangle(features), self.n)
        low_rank = ops.matmul(projections, triangles.join(_START + diagonal, below))
        return {"log_variance": self.log_variance(features), "low_rank": low_rank}

    def deviation(self, parameters: Parameters, noise: Tensor) -> Tensor:
        own, shared = noise[:, : self.latent_dim], noise[:, self.latent_dim :]
        scale = ops.exp(0.5 * parameters["log_variance"])
        return scale * own + triangles.times(parameters["low_rank"], shared)

    def variances(self, parameters: Parameters) -> Tensor:
        added = ops.sum(ops.square(parameters["low_rank"]), axis=-1)
        return ops.exp(parameters["log_variance"]) + added

    def log_determinant(self, parameters: Parameters) -> Tensor:
        w = parameters["low_rank"] * ops.exp(-0.5 * parameters["log_variance"])[:, :, None]
        gram, identity = backend.gram(w), triangles.identity(self.n)
        # Where a σ is tiny, rounding swallows the I. A few last places more on the diagonal keep
        # the matrix positive definite.
        margin = 4 * (self.n + 1) * float(np.finfo("float32").eps)
        inner = identity + gram * (1 + margin * identity)
        # Keras raises where Cholesky fails. A diverged model must give NaN instead.
        sound = ops.isfinite(ops.sum(inner, axis=(1, 2)))
        c = ops.cholesky(ops.where(sound[:, None, None], inner, identity))
        added = 2 * ops.sum(ops.log(triangles.diagonal(c)), axis=-1)
        return ops.sum(parameters["log_variance"], axis=-1) + ops.where(sound, added, np.nan)

    def distribution(self, mean: Tensor, parameters: Parameters) -> Any:
        return distributions.module().MultivariateNormalDiagPlusLowRankCovariance(
            mean, ops.exp(parameters["log_variance"]), parameters["low_rank"]
        )
