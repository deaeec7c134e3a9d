"""TensorFlow Probability, imported only when a distribution object is asked for."""

from typing import Any

from fondue_tf import backend


def module() -> Any:
    """Its `distributions` namespace, for the tensors of the backend in use."""
    return _package().distributions


def with_scale(mean: backend.Tensor, scale: backend.Tensor) -> Any:
    """N(μ, AAᵀ) for any square A. If A is singular it has moments and samples, but no density."""
    if backend.name() == "jax":
        linalg = _package().tf2jax.linalg
    else:
        from tensorflow import linalg  # type: ignore[no-redef]

    return module().MultivariateNormalLinearOperator(mean, linalg.LinearOperatorFullMatrix(scale))


def _package() -> Any:
    if backend.name() == "jax":
        from tensorflow_probability.substrates import jax as tfp
    else:
        import tensorflow_probability as tfp

    return tfp
