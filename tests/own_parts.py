"""A covariance written outside the package, as a user would write it."""

from keras import ops

from fondue_tf import models
from fondue_tf.models import distributions


class Isotropic(models.Covariance):
    """One variance for all latents, drawn from more normals than there are latents."""

    noise_dim = property(lambda self: 2 * self.latent_dim)

    def build(self, features_shape):
        self.log_scale = self.head("log_scale", 1, features_shape)

    def call(self, features, inputs):
        return {"scale": ops.exp(self.log_scale(features))}

    def deviation(self, parameters, noise):
        return parameters["scale"] * sum(ops.split(noise, 2, axis=1)) / 2**0.5

    def variances(self, parameters):
        return ops.repeat(parameters["scale"] ** 2, self.latent_dim, axis=1)

    def log_determinant(self, parameters):
        return 2 * self.latent_dim * ops.log(parameters["scale"][:, 0])

    def distribution(self, mean, parameters):
        return distributions.module().MultivariateNormalDiag(
            mean, self.variances(parameters) ** 0.5
        )
