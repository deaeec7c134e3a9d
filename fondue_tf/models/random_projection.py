"""The random-projection covariance, as published."""

from typing import Any

from keras import ops

from fondue_tf.backend import Tensor
from fondue_tf.models import distributions, triangles
from fondue_tf.models.covariance import Parameters
from fondue_tf.models.networks import serializable
from fondue_tf.models.projections import Projected


@serializable
class RandomProjection(Projected):
    """Σ = ΛQQᵀΛᵀ: "RP" in equation 4 of the Random Projection VAE paper.

    Below full rank Σ is singular, and its KL from the prior is infinite. The paper's equations 5
    and 6 keep J but take the log-determinant of QQᵀ, and so does `kl`. That number can fall to
    −(J − n)/2, so **the loss is no bound on the likelihood**, and can't be compared with another
    covariance's. `RandomProjectionPlusDiagonal` is the valid variant.

    Args:
        rank: n. An integer is a count, and a float is a fraction of the latent size.
    """

    why_not_searchable = (
        "its noise points in other directions for each datum, so it can't leave a latent idle, "
        "and idle latents are what a search looks for"
    )

    def attach(self, latent_dim: int, seed: int) -> None:
        super().attach(latent_dim, seed)
        self.is_bound = self.n == latent_dim

    def build(self, features_shape: tuple[int, ...]) -> None:
        gain = 1.0 if self.is_free else triangles.START_GAIN
        self.triangle = self.head("triangle", triangles.count(self.n), features_shape, gain)

    @property
    def noise_dim(self) -> int:
        return self.n

    def call(self, features: Tensor, inputs: Tensor, projections: Tensor = None) -> Parameters:
        projections = self.projection(inputs) if projections is None else projections
        # The diagonal is unconstrained, as published. Unless free, it starts far from the pole.
        diagonal, below = self.split(self.triangle(features), self.n)
        factor = triangles.join(diagonal if self.is_free else 1 + diagonal, below)
        return {"projection": projections, "factor": factor}

    def deviation(self, parameters: Parameters, noise: Tensor) -> Tensor:
        inner = triangles.times(parameters["factor"], noise)
        return triangles.times(parameters["projection"], inner)

    def variances(self, parameters: Parameters) -> Tensor:
        return ops.sum(ops.square(self.scale(parameters)), axis=-1)

    def trace(self, parameters: Parameters) -> Tensor:
        return ops.sum(ops.square(parameters["factor"]), axis=(1, 2))  # Λ is orthonormal.

    def log_determinant(self, parameters: Parameters) -> Tensor:
        return ops.sum(triangles.log_squares(triangles.diagonal(parameters["factor"])), axis=-1)

    def scale(self, parameters: Parameters) -> Tensor:
        return ops.matmul(parameters["projection"], parameters["factor"])

    def distribution(self, mean: Tensor, parameters: Parameters) -> Any:
        square = ops.pad(self.scale(parameters), [[0, 0], [0, 0], [0, self.latent_dim - self.n]])
        return distributions.with_scale(mean, square)
