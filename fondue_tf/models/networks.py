"""The base classes of encoders and decoders."""

from collections.abc import Sequence
from typing import Any, Self

import keras

from fondue_tf.backend import Tensor
from fondue_tf.data.dataset import Part
from fondue_tf.preprocessing import Batch
from fondue_tf.records.seeds import derive_seed
from fondue_tf.records.settings import checked

# Registered names, like the names of attributes that hold layers, are part of the file format.
serializable = keras.saving.register_keras_serializable("fondue_tf")


def seeded(name: str, seed: int, gain: float = 1.0) -> dict[str, Any]:
    """The arguments that name a layer and fix its first weights, whatever Keras's global state."""
    glorot = (gain**2, "fan_avg", "uniform")
    initializer = keras.initializers.VarianceScaling(*glorot, seed=derive_seed(seed, name))
    return {"name": name, "kernel_initializer": initializer, "dtype": "float32"}


def set_precision(precision: str | None, *networks: keras.Layer) -> str:
    """Have unbuilt networks compute in bfloat16 if that is asked for, here or by Keras's policy."""
    usual = "mixed" if keras.config.dtype_policy().name.startswith("mixed") else "float32"
    if (precision := checked("precision", precision or usual)) == "mixed":
        for network in networks:
            for layer in network._flatten_layers():
                layer.dtype_policy = "mixed_bfloat16"
    return precision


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


class Encoding:
    """The interface that a `VAE` needs from its encoder, with defaults for any Keras layer."""

    def __init__(self, layer: keras.Layer) -> None:
        self._layer = layer

    def features(self, batch: Batch, training: bool) -> tuple[Tensor, Tensor]:
        """Return a batch's features, and a part of the latents' means that bypasses them."""
        return self._layer(batch.inputs, training=training), 0.0

    def start(self, model: Any, rows: Part) -> None:
        """Set an untrained model's weights from its training rows."""

    def penalty(self, head: Tensor) -> Tensor:
        """Return −log of a prior on the weights, and on the `head` that gives the means."""
        return 0.0

    def latent_axes(self) -> list[tuple[Any, int]]:
        """List the weights that have an axis for the latents, each with that axis."""
        return []


class Decoding:
    """The interface that a `VAE` needs from its decoder, with defaults for any Keras layer."""

    def __init__(self, layer: keras.Layer) -> None:
        self._layer = layer

    def outputs(self, latents: Tensor, covariates: Tensor | None, training: bool) -> Tensor:
        """Return a logit or a mean for each input value."""
        return self._layer(latents, training=training)

    def penalty(self) -> Tensor:
        """Return −log of a prior on the weights, which a search may strengthen."""
        return 0.0

    def slope_penalty(self) -> Tensor:
        """Return −log of a prior on the slopes, which `prior_strength` doesn't scale."""
        return 0.0

    def latent_axes(self) -> list[tuple[Any, int]] | None:
        """List the weights with an axis for the latents, each with that axis; None if unknown."""
        first = self._layer.stages[0] if type(self._layer).call is Network.call else None
        return [(first.kernel, 0)] if first and type(first) is keras.layers.Dense else None


def as_encoder(layer: keras.Layer) -> Encoding:
    """Adapt a Keras layer to the encoder's interface, unless it implements that already."""
    return layer if isinstance(layer, Encoding) else Encoding(layer)


def as_decoder(layer: keras.Layer) -> Decoding:
    """Adapt a Keras layer to the decoder's interface, unless it implements that already."""
    return layer if isinstance(layer, Decoding) else Decoding(layer)


class Encoder(Network):
    """Maps a batch of inputs to features. The `VAE` adds the layers for the mean and covariance."""


class Decoder(Network):
    """Maps latents to one number for each input value: a logit or a mean, with no activation."""
