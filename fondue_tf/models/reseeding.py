"""Makes a model's seed control the randomness in a user's own layers.

Keras gives each initializer and dropout layer a seed from Python's `random` when it is made, which
is before the `VAE` sees it.
"""

import contextlib
import copy
import random
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
from keras import ops

from fondue_tf.records.seeds import derive_seed


@contextlib.contextmanager
def seeded_building(seed: int) -> Iterator[None]:
    """Fix the seeds of the initializers that layers make while they are built in this block."""
    before = random.getstate()
    random.seed(derive_seed(seed, "building"))
    try:
        yield
    finally:
        random.setstate(before)


def reseed(network: keras.Layer, role: str, seed: int) -> None:
    """Draw a built network's first weights again from `seed`, and seed its dropout.

    Weights that were trained, loaded or assigned stay, as does whatever has a seed of its own.
    """
    for place, layer in enumerate(network._flatten_layers()):
        initializers = [each for each in vars(layer).values() if _is_unseeded(each)]
        for number, weight in enumerate(layer._trainable_variables):
            _redraw(weight, initializers, derive_seed(seed, role, place, number))
        for number, generator in enumerate(layer._seed_generators):
            if generator.get_config()["seed"] is None:
                state = [derive_seed(seed, role, place, "noise", number), 0]
                generator.state.assign(np.array(state, generator.state.dtype))


def _is_unseeded(value: Any) -> bool:
    if not isinstance(value, keras.initializers.Initializer) or not hasattr(value, "seed"):
        return False
    return getattr(value, "_init_seed", value.seed) is None


def _redraw(weight: Any, initializers: list[Any], seed: int) -> None:
    """Draw a weight again if one of the initializers made it, and nothing has changed it since."""
    for initializer in initializers:
        try:
            first = initializer(weight.shape, dtype=weight.dtype)
        except (ValueError, IndexError):  # It is for a weight of another shape.
            continue
        if np.array_equal(ops.convert_to_numpy(first), weight.numpy()):
            seeded = copy.copy(initializer)
            seeded.seed = seed
            weight.assign(seeded(weight.shape, dtype=weight.dtype))
            return
