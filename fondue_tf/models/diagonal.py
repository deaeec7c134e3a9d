"""The diagonal covariance of the standard VAE."""

from typing import Any

import numpy as np
from keras import ops

from fondue_tf.backend import Tensor
from fondue_tf.models import distributions
from fondue_tf.models.covariance import Covariance, Parameters
from fondue_tf.models.networks import serializable


@serializable
class Diagonal(Covariance):
    """Σ = diag(σ²), with log σ² a linear function of the features (Kingma and Welling, 2014)."""

    def build(self, features_shape: tuple[int, ...]) -> None:
        start = self.start_log_variance
        self.log_variance = self.head("log_variance", self.latent_dim, features_shape, bias=start)

    def call(self, features: Tensor, inputs: Tensor) -> Parameters:
        return {"log_variance": self.log_variance(features)}

    def deviation(self, parameters: Parameters, noise: Tensor) -> Tensor:
        return ops.exp(0.5 * parameters["log_variance"]) * noise

    def variances(self, parameters: Parameters) -> Tensor:
        return ops.exp(parameters["log_variance"])

    def log_determinant(self, parameters: Parameters) -> Tensor:
        return ops.sum(parameters["log_variance"], axis=-1)

    def distribution(self, mean: Tensor, parameters: Parameters) -> Any:
        scale = ops.exp(0.5 * parameters["log_variance"])
        return distributions.module().MultivariateNormalDiag(mean, scale)

    def start(self, variances: np.ndarray) -> None:
        self.log_variance.set_weights([np.zeros(self.log_variance.kernel.shape), np.log(variances)])

    def gated(self, parameters: Parameters, is_on: Tensor) -> Parameters:
        return {"log_variance": parameters["log_variance"] * is_on}

    def latent_axes(self) -> list[tuple[Any, int]] | None:
        return [(weight, -1) for weight in self.log_variance.weights]


@serializable
class RotatedDiagonal(Diagonal):
    """Σ = Rᵀ diag(σ²) R, for a fixed rotation R.

    The prior looks the same from every side, so the latents can be turned to where a person can
    read them, and the model stays exactly as good.
    """

    def build(self, features_shape: tuple[int, ...]) -> None:
        super().build(features_shape)
        shape = (self.latent_dim, self.latent_dim)
        self.rotation = self.add_weight(shape, "identity", trainable=False, name="rotation")

    def deviation(self, parameters: Parameters, noise: Tensor) -> Tensor:
        return ops.matmul(super().deviation(parameters, noise), self.rotation)

    def variances(self, parameters: Parameters) -> Tensor:
        return ops.matmul(super().variances(parameters), ops.square(self.rotation))

    def distribution(self, mean: Tensor, parameters: Parameters) -> Any:
        return distributions.with_scale(mean, self.scale(parameters))

    def latent_axes(self) -> list[tuple[Any, int]] | None:
        own = super().latent_axes()
        is_turned = not np.array_equal(self.rotation.numpy(), np.eye(self.latent_dim))
        return None if is_turned or not own else [*own, (self.rotation, 0), (self.rotation, 1)]
