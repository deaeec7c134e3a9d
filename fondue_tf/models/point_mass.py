"""The covariance of a deterministic autoencoder."""

from typing import Any

import numpy as np
from keras import ops

from fondue_tf.backend import Tensor
from fondue_tf.models import distributions
from fondue_tf.models.covariance import Covariance, Parameters
from fondue_tf.models.networks import serializable


@serializable
class PointMass(Covariance):
    """Σ = 0, and no KL term."""

    is_bound = has_prior = False
    why_not_searchable = "it has no noise, so its mean and sampled representations never part"

    def build(self, features_shape: tuple[int, ...]) -> None:
        pass

    def call(self, features: Tensor, inputs: Tensor) -> Parameters:
        return {"zeros": ops.zeros((ops.shape(features)[0], self.latent_dim), "float32")}

    def deviation(self, parameters: Parameters, noise: Tensor) -> Tensor:
        return parameters["zeros"]

    def variances(self, parameters: Parameters) -> Tensor:
        return parameters["zeros"]

    def log_determinant(self, parameters: Parameters) -> Tensor:
        return parameters["zeros"][:, 0] - np.inf

    def kl(self, mean: Tensor, parameters: Parameters) -> Tensor:
        return parameters["zeros"][:, 0]

    def distribution(self, mean: Tensor, parameters: Parameters) -> Any:
        return distributions.module().VectorDeterministic(mean)
