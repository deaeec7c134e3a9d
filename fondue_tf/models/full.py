"""The full covariance."""

from typing import Any

from keras import ops

from fondue_tf.backend import Tensor
from fondue_tf.models import distributions, triangles
from fondue_tf.models.covariance import Parameters
from fondue_tf.models.networks import serializable
from fondue_tf.records.limits import MAX_FULL_LATENTS


@serializable
class Full(triangles.Triangular):
    """Σ = QQᵀ, with Q lower triangular: "Full" in the RP paper's equation 4.

    The paper leaves the diagonal of Q unconstrained, so a step can carry it across zero, where
    the KL is infinite. Unless `triangle` is `free`, it is an exponential here, which gives the same
    family of covariances.
    """

    max_latents = MAX_FULL_LATENTS
    has_own_axes = False

    def attach(self, latent_dim: int, seed: int) -> None:
        super().attach(latent_dim, seed)
        if self.is_free:
            self.why_not_searchable = "a free triangle trains too poorly, so drop --triangle=free"

    def build(self, features_shape: tuple[int, ...]) -> None:
        units = triangles.count(self.latent_dim)
        start = self.start_log_variance * triangles.on_diagonal(self.latent_dim)
        gain, bias = (1.0, 0.0) if self.is_free else (triangles.START_GAIN, start)
        self.triangle = self.head("triangle", units, features_shape, gain, bias)

    @property
    def values_per_datum(self) -> int:
        return self.latent_dim**2

    def call(self, features: Tensor, inputs: Tensor) -> Parameters:
        values, below = self.split(self.triangle(features), self.latent_dim)
        if self.is_free:
            diagonal, log_squares = values, triangles.log_squares(values)
        else:
            diagonal, log_squares = ops.exp(0.5 * values), values
        return {"factor": triangles.join(diagonal, below), "log_squares": log_squares}

    def deviation(self, parameters: Parameters, noise: Tensor) -> Tensor:
        return triangles.times(parameters["factor"], noise)

    def variances(self, parameters: Parameters) -> Tensor:
        return ops.sum(ops.square(parameters["factor"]), axis=-1)

    def log_determinant(self, parameters: Parameters) -> Tensor:
        return ops.sum(parameters["log_squares"], axis=-1)

    def scale(self, parameters: Parameters) -> Tensor:
        return parameters["factor"]

    def distribution(self, mean: Tensor, parameters: Parameters) -> Any:
        return distributions.module().MultivariateNormalTriL(mean, parameters["factor"])
