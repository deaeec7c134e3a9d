"""Fully connected networks: `mlp`, and FONDUE's Table 4."""

import math
from collections.abc import Sequence
from typing import Any

from keras import layers

from fondue_tf.backend import Tensor
from fondue_tf.models.networks import Decoder, Encoder, seeded, serializable


def _hidden(units: Sequence[int], activation: str, seed: int) -> list[layers.Layer]:
    return [
        layers.Dense(size, activation, **seeded(f"dense_{number}", seed))
        for number, size in enumerate(units, 1)
    ]


@serializable
class DenseEncoder(Encoder):
    """Flattens the input, then applies layers `dense_1`, `dense_2`, … of the given widths.

    `background` is subtracted first. If most inputs are well above zero, as a photograph's are,
    Adam moves all of a unit's weights the same way, and nearly every ReLU dies in the first steps.
    """

    def __init__(
        self,
        units: Sequence[int] = (256, 256),
        activation: str = "relu",
        seed: int = 0,
        background: float = 0.0,
        **kwargs: Any,
    ) -> None:
        flatten = layers.Flatten("channels_last", name="flatten", dtype="float32")
        super().__init__([flatten, *_hidden(units, activation, seed)], **kwargs)
        self.units, self.activation, self.seed = tuple(units), activation, seed
        self.background = background

    def call(self, inputs: Tensor) -> Tensor:
        return super().call(self._centred(inputs))

    def activations(self, inputs: Tensor) -> dict[str, Tensor]:
        return super().activations(self._centred(inputs))

    def _centred(self, inputs: Tensor) -> Tensor:
        return inputs - self.background if self.background else inputs

    def get_config(self) -> dict[str, Any]:
        # Keras would record the constructor's arguments, but `VAE.adapt` sets `background` later.
        own = {"units": list(self.units), "activation": self.activation, "seed": self.seed}
        return {**super().get_config(), **own, "background": self.background}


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
