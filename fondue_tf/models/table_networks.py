"""The networks of a `TableVAE`. Each is a linear map plus a small network that starts at zero."""

from typing import Any

import keras
import numpy as np
from keras import ops

from fondue_tf.backend import Tensor
from fondue_tf.records.seeds import generator

WIDEST = 256  # Past this many inputs, the encoder reads principal components.
COMPONENTS = 96

FIRST_FAN_IN = 4  # The decoder's first layer is scaled as if this many latents were in use.


class _Network(keras.Layer):
    """Two hidden SiLU layers, whose kernels have a normal prior of variance 1 / fan-in."""

    def __init__(self, inputs: int, fan_in: int, units: int, seed: int, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        rng = generator(seed, self.name)
        self._fan_in, self._units = fan_in, units
        self.kernel_1 = self._weight("kernel_1", rng.normal(0, fan_in**-0.5, (inputs, units)))
        self.bias_1 = self._weight("bias_1", rng.normal(0, 0.5, units))
        self.kernel_2 = self._weight("kernel_2", rng.normal(0, units**-0.5, (units, units)))
        self.bias_2 = self._weight("bias_2", np.zeros(units))
        self.built = True

    def _weight(self, name: str, value: np.ndarray, trainable: bool = True) -> Any:
        def start(shape: Any, dtype: Any) -> Tensor:
            return ops.convert_to_tensor(value.astype("float32"))

        return self.add_weight(value.shape, start, trainable=trainable, name=name)

    def _hidden(self, inputs: Tensor) -> dict[str, Tensor]:
        first = ops.silu(ops.matmul(inputs, self.kernel_1) + self.bias_1)
        return {
            "dense_1": first,
            "dense_2": ops.silu(ops.matmul(first, self.kernel_2) + self.bias_2),
        }

    def penalty(self, last: Tensor) -> Tensor:
        """Return −log of the prior, for these kernels and the `last` one, which reads them."""
        first, second, third = (ops.sum(x * x) for x in (self.kernel_1, self.kernel_2, last))
        return 0.5 * (self._fan_in * first + self._units * (second + third))


class TableEncoder(_Network):
    """Maps a row to hidden features, followed by the linear part of its latents.

    Args:
        width: The number of inputs.
        cells: The width of the mask, or 0 for counts, which are first put on a log scale.
        told: The width of the covariates.
    """

    def __init__(
        self, width: int, cells: int, told: int, latent_dim: int, units: int, seed: int
    ) -> None:
        is_wide = width > WIDEST
        read = COMPONENTS if is_wide else width
        extra = 1 if is_wide or not cells else cells
        super().__init__(read + extra + told, read, units, seed, name="encoder")
        self._cells, self._told = cells, told
        self.centre = self._weight("centre", np.zeros(width), False)
        self.total = self._weight("total", np.ones(()), False)
        self.axes = self._weight("axes", np.eye(width, read), False) if is_wide else None
        self.linear = self._weight("linear", np.zeros((read + told, latent_dim)))

    def call(self, inputs: Tensor, measured: Tensor = None, covariates: Tensor = None) -> Tensor:
        read, everything = self._features(inputs, measured, covariates)
        hidden = self._hidden(everything)["dense_2"]
        return ops.concatenate([hidden, ops.matmul(read, self.linear)], axis=1)

    def activations(self, inputs: Tensor) -> dict[str, Tensor]:
        """Return the output of each hidden layer, by name."""
        return self._hidden(self._features(inputs, None, None)[1])

    def _features(self, inputs: Tensor, measured: Tensor, covariates: Tensor) -> tuple[Tensor, ...]:
        if not self._cells:
            depth = ops.maximum(ops.sum(inputs, axis=1, keepdims=True), 1.0) / self.total
            inputs, extra = ops.log(1 + inputs / depth), ops.log(depth)
        else:
            extra = _zeros(inputs, self._cells) if measured is None else 1 - measured
        read = inputs - self.centre
        if self.axes is not None:
            read = ops.matmul(read, self.axes)
            extra = ops.mean(extra, axis=1, keepdims=True)
        read = _with_covariates(read, covariates, self._told)
        return read, ops.concatenate([read, extra], axis=1)


class TableDecoder(_Network):
    """Maps latents, and any covariates, to one output for each input."""

    def __init__(self, width: int, told: int, latent_dim: int, units: int, seed: int) -> None:
        super().__init__(latent_dim + told, FIRST_FAN_IN, units, seed, name="decoder")
        self._told = told
        self.kernel_3 = self._weight("kernel_3", np.zeros((units, width)))
        self.linear = self._weight("linear", np.zeros((latent_dim + told, width)))
        self.bias = self._weight("bias", np.zeros(width))

    def call(self, latents: Tensor, covariates: Tensor = None) -> Tensor:
        inputs = _with_covariates(latents, covariates, self._told)
        bent = ops.matmul(self._hidden(inputs)["dense_2"], self.kernel_3)
        return ops.matmul(inputs, self.linear) + bent + self.bias

    def activations(self, latents: Tensor) -> dict[str, Tensor]:
        """Return the output of each layer, by name."""
        return self._hidden(_with_covariates(latents, None, self._told)) | {"output": self(latents)}


def _zeros(like: Tensor, width: int) -> Tensor:
    return ops.zeros((ops.shape(like)[0], width), "float32")


def _with_covariates(values: Tensor, covariates: Tensor | None, width: int) -> Tensor:
    """Append the covariates. They are centred, so zeros stand for their average."""
    if not width:
        return values
    return ops.concatenate([values, _zeros(values, width) if covariates is None else covariates], 1)
