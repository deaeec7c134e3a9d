"""Describes all that a compiled program holds of a model, besides the values of its variables."""

import functools
from typing import Any

import keras
import numpy as np

from fondue_tf.models.vae import VAE

_PLAIN = (bool, int, float, str, np.generic, np.ndarray)


def signature(model: VAE) -> str:
    """Return text that changes whenever tracing the model could give another program.

    A Python number is compiled in, so every plain attribute of every layer is part of it.
    """
    layers = [
        (type(layer), layer.dtype_policy.name, layer.trainable, _attributes(layer))
        for layer in model._flatten_layers()
    ]
    variables = [
        (v.shape, v.trainable, v.regularizer and vars(v.regularizer), v.constraint)
        for v in model.variables
    ]
    # Only a random projection reads its seed after the weights are made.
    seed = model.seed if hasattr(model.covariance, "projection") else None
    return repr((layers, variables, seed))


def is_ours(model: VAE) -> bool:
    """Return whether a model has no part of the user's own, which may hold anything."""
    parts = (model, model.covariance, model.likelihood)
    is_usual = all(type(part).__module__.startswith(f"{__package__}.") for part in parts)
    return is_usual and model.architecture != "custom"


def _attributes(layer: keras.Layer) -> list[tuple[str, Any]]:
    return [
        (name, value.tobytes() if isinstance(value, np.ndarray) else value)
        for name, value in vars(layer).items()
        if isinstance(value, _PLAIN) and name not in _bookkeeping()
    ]


@functools.cache
def _bookkeeping() -> set[str]:
    """The attributes that Keras keeps for itself, and the seed."""
    model = keras.Sequential([keras.layers.Identity()])
    model.compile()
    model(np.zeros((1, 1)))
    return {*vars(model), *vars(model.layers[0]), "seed"}
