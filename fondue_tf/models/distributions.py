"""TensorFlow Probability, imported only when a distribution object is asked for."""

from typing import Any

from fondue_tf import backend


def module() -> Any:
    """Its `distributions` namespace, for the tensors of the backend in use."""
    if backend.name() == "jax":
        from tensorflow_probability.substrates import jax as tfp
    else:
        import tensorflow_probability as tfp

    return tfp.distributions
