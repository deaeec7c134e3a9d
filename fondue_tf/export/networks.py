"""An encoder's posterior means, as a graph."""

from typing import Any

import keras
import numpy as np

from fondue_tf.errors import ConfigError
from fondue_tf.export.graph import Value, join
from fondue_tf.models import VAE
from fondue_tf.models.dense import DenseEncoder
from fondue_tf.models.factor_networks import FactorEncoder
from fondue_tf.models.networks import Network
from fondue_tf.preprocessing import Batch

_ACTIVATIONS = {"relu": "Relu", "tanh": "Tanh", "sigmoid": "Sigmoid", "linear": "Identity"}


def means(model: VAE, batch: Batch) -> Value:
    """Return the posterior means as a graph that mirrors `VAE.infer`."""
    if type(model).infer is not VAE.infer:
        raise _refusal(model)
    if type(model.encoder) is not FactorEncoder:
        return _layer(model.mean_layer, _layer(model.encoder, batch.inputs).apply("Flatten"))
    encoder, inputs = model.encoder, batch.inputs
    if model.preprocessing.kind == "counts":
        depth = inputs.sum().apply("Max", 1) / encoder.total.numpy()
        inputs, extra = (inputs / depth + 1).apply("Log"), depth.apply("Log")
    else:
        extra = inputs.sum() * 0 if batch.mask is None else batch.mask * -1 + 1
    read = inputs - encoder.centre.numpy()
    if encoder.axes is not None:
        read = read @ encoder.axes.numpy()
        # The mean, written with sums so that it works in every opset.
        extra = extra.sum() / (extra * 0 + 1).sum()
    read = read if batch.covariates is None else join([read, batch.covariates])
    hidden = join([read, extra])
    for kernel, bias in ((encoder.kernel_1, encoder.bias_1), (encoder.kernel_2, encoder.bias_2)):
        hidden = _silu(hidden @ kernel.numpy() + bias.numpy())
    return read @ encoder.linear.numpy() + _layer(model.mean_layer, hidden)


def _layer(layer: Any, values: Value) -> Value:
    kind, layers = type(layer), keras.layers
    if kind is keras.Sequential or kind.call in (Network.call, DenseEncoder.call):
        values -= getattr(layer, "background", 0.0)
        for stage in layer.layers if kind is keras.Sequential else layer.stages:
            values = _layer(stage, values)
        return values
    if kind is layers.Dropout:
        return values
    if kind is layers.Flatten and layer.data_format == "channels_last":
        return values.apply("Flatten")
    if kind is layers.Dense:
        values @= layer.kernel.numpy()
    elif kind is layers.Conv2D and layer.data_format == "channels_last" and layer.groups == 1:
        values = values.apply("Transpose", perm=[0, 3, 1, 2]).apply(
            "Conv",
            np.transpose(layer.kernel.numpy(), (3, 2, 0, 1)),
            strides=layer.strides,
            dilations=layer.dilation_rate,
            **_padding(layer),
        )
        values = values.apply("Transpose", perm=[0, 2, 3, 1])
    else:
        raise _refusal(layer)
    values = values + layer.bias.numpy() if layer.use_bias else values
    if (name := keras.activations.serialize(layer.activation)) not in ("silu", *_ACTIVATIONS):
        raise _refusal(layer.activation)
    return _silu(values) if name == "silu" else values.apply(_ACTIVATIONS[name])


def _padding(layer: keras.layers.Conv2D) -> dict[str, Any]:
    """Return the attribute that pads a convolution as Keras does."""
    if layer.padding != "same":
        return {"auto_pad": "VALID"}
    if max(layer.dilation_rate) == 1:
        return {"auto_pad": "SAME_UPPER"}
    # onnxruntime has no automatic padding for a dilated kernel. Keras allows such a kernel no
    # stride, so fixed padding is right for any image size.
    totals = (np.array(layer.kernel_size) - 1) * layer.dilation_rate
    before = totals // 2
    return {"pads": [*before.tolist(), *(totals - before).tolist()]}


def _silu(values: Value) -> Value:
    return values * values.apply("Sigmoid")


def _refusal(part: Any) -> ConfigError:
    return ConfigError(
        f"The encoder's {getattr(part, '__name__', type(part).__name__)} can't be exported. Use "
        "one of our architectures, or a Sequential of Dense, Conv2D, Flatten and Dropout layers. "
        "Keras's own `model.export` takes any layer, but leaves the preprocessing out."
    )
