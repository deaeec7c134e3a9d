"""The base classes of encoders and decoders."""

from collections.abc import Sequence
from typing import Any, Self

import keras

from fondue_tf.backend import Tensor
from fondue_tf.records.seeds import derive_seed

# Registered names, like the names of attributes that hold layers, are part of the file format.
serializable = keras.saving.register_keras_serializable("fondue_tf")


def seeded(name: str, seed: int, gain: float = 1.0) -> dict[str, Any]:
    """The arguments that name a layer and fix its first weights, whatever Keras's global state."""
    glorot = (gain**2, "fan_avg", "uniform")
    initializer = keras.initializers.VarianceScaling(*glorot, seed=derive_seed(seed, name))
    return {"name": name, "kernel_initializer": initializer, "dtype": "float32"}


class Network(keras.Model):
    """Named layers, applied in order. A subclass passes its `stages`, or overrides `call`.

    Keras saves a subclass by its constructor's arguments, if they are plain values.
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # A Keras layer records its arguments here for `get_config`. A Keras model drops them.
        return keras.Layer.__new__(cls, *args, **kwargs)

    def __init__(self, stages: Sequence[keras.Layer] = (), **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.stages = list(stages)

    def call(self, inputs: Tensor) -> Tensor:
        for stage in self.stages:
            inputs = stage(inputs)
        return inputs

    def activations(self, inputs: Tensor) -> dict[str, Tensor]:
        """The output of each stage that has weights, by name."""
        outputs = {}
        for stage in self.stages:
            inputs = stage(inputs)
            if stage.weights:
                outputs[stage.name] = inputs
        return outputs


class Encoder(Network):
    """Maps a batch of inputs to features. The `VAE` adds the layers for the mean and covariance."""


class Decoder(Network):
    """Maps latents to one number for each input value: a logit or a mean, with no activation."""
