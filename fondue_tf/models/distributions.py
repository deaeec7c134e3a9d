"""TensorFlow Probability, imported only when a distribution object is asked for."""

from typing import Any

from fondue_tf import backend


def module() -> Any:
    """Its `distributions` namespace, for the tensors of the backend in use."""
    import tensorflow_probability as tfp

    return (tfp.substrates.jax if backend.name() == "jax" else tfp).distributions
