"""Fully connected networks: `mlp`, and FONDUE's Table 4."""

import math
from collections.abc import Sequence
from typing import Any

from keras import layers

from fondue_tf.models.networks import Decoder, Encoder, seeded, serializable


def _hidden(units: Sequence[int], activation: str, seed: int) -> list[layers.Layer]:
    return [
        layers.Dense(size, activation, **seeded(f"dense_{number}", seed))
        for number, size in enumerate(units, 1)
    ]


@serializable
class DenseEncoder(Encoder):
    """Flattens the input, then applies layers `dense_1`, `dense_2`, … of the given widths."""

    def __init__(
        self,
        units: Sequence[int] = (256, 256),
        activation: str = "relu",
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        flatten = layers.Flatten("channels_last", name="flatten", dtype="float32")
        super().__init__([flatten, *_hidden(units, activation, seed)], **kwargs)


@serializable
class DenseDecoder(Decoder):
    """Applies layers `dense_1`, `dense_2`, … of the given widths, then `output`."""

    def __init__(
        self,
        output_shape: Sequence[int],
        units: Sequence[int] = (256, 256),
        activation: str = "relu",
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        output = layers.Dense(math.prod(output_shape), **seeded("output", seed))
        reshape = layers.Reshape(tuple(output_shape), name="reshape", dtype="float32")
        super().__init__([*_hidden(units, activation, seed), output, reshape], **kwargs)
