"""The networks of a table whose noise is learned, and of the principal components of images.

Each is a linear map that starts as a factor analysis, plus a non-linear part that starts at zero.
A prior on the weights keeps that part as small as the rows allow.
"""

from typing import Any

import keras
import numpy as np
from keras import ops

from fondue_tf.backend import Tensor
from fondue_tf.data.dataset import Part
from fondue_tf.models.linear_start import fit_linear
from fondue_tf.models.networks import Decoding, Encoding
from fondue_tf.preprocessing import Batch, Schema
from fondue_tf.preprocessing.base import dense_sample
from fondue_tf.preprocessing.factors import WIDEST
from fondue_tf.records.seeds import generator

UNITS = 128
START_ROWS = 4_000

_FIRST_FAN_IN = 4  # The decoder's first layer is scaled as if this many latents were in use.
_SLOPE = 0.12  # The prior standard deviation of a latent's slope on a log-count.


class _Network(keras.Layer):
    """Two hidden SiLU layers, whose kernels have a normal prior of variance 1 / fan-in."""

    def __init__(
        self, name: str, schema: Schema, inputs: int, fan_in: int, units: int, seed: int
    ) -> None:
        keras.Layer.__init__(self, name=name, dtype="float32", autocast=False)
        rng = generator(seed, name)
        self._fan_in, self._units, self._covariates = fan_in, units, schema.covariate_width
        self._is_counts = schema.kind == "counts"
        self.kernel_1 = self._weight("kernel_1", rng.normal(0, fan_in**-0.5, (inputs, units)))
        self.bias_1 = self._weight("bias_1", rng.normal(0, 0.5, units))
        self.kernel_2 = self._weight("kernel_2", rng.normal(0, units**-0.5, (units, units)))
        self.bias_2 = self._weight("bias_2", np.zeros(units))
        self.built = True

    def _weight(self, name: str, value: Any, trainable: bool = True) -> Any:
        def start(shape: Any, dtype: Any) -> Tensor:
            return ops.convert_to_tensor(np.asarray(value, "float32"))

        return self.add_weight(np.shape(value), start, trainable=trainable, name=name)

    def _times(self, inputs: Tensor, kernel: Tensor) -> Tensor:
        product = ops.matmul(*(ops.cast(x, self.compute_dtype) for x in (inputs, kernel)))
        return ops.cast(product, "float32")

    def _hidden(self, inputs: Tensor) -> dict[str, Tensor]:
        first = ops.silu(self._times(inputs, self.kernel_1) + self.bias_1)
        second = ops.silu(self._times(first, self.kernel_2) + self.bias_2)
        return {"dense_1": first, "dense_2": second}

    def _penalty(self, last: Tensor) -> Tensor:
        first, second, third = (ops.sum(x * x) for x in (self.kernel_1, self.kernel_2, last))
        return 0.5 * (self._fan_in * first + self._units * (second + third))

    def _with_covariates(self, values: Tensor, covariates: Tensor | None) -> Tensor:
        """Append the covariates. They are centred, so zeros stand for their average."""
        if not self._covariates:
            return values
        given = _zeros(values, self._covariates) if covariates is None else covariates
        return ops.concatenate([values, given], 1)


class FactorEncoder(_Network, Encoding):
    """Maps a row to hidden features, and to the linear part of its latents.

    It also reads which cells are missing or, for counts, how large the row's total is.
    """

    def __init__(self, schema: Any, latent_dim: int, units: int, seed: int) -> None:
        (width,), covariates = schema.output_shape, schema.covariate_width
        is_wide = width > WIDEST
        read = schema.components if is_wide else width
        extra = 1 if is_wide else schema.maskable or 1
        super().__init__("encoder", schema, read + extra + covariates, read, units, seed)
        self._cells = schema.maskable or 1
        self.centre = self._weight("centre", np.zeros(width), False)
        self.total = self._weight("total", schema.typical_total if self._is_counts else 1, False)
        self.axes = self._weight("axes", np.eye(width, read), False) if is_wide else None
        self.linear = self._weight("linear", np.zeros((read + covariates, latent_dim)))

    def features(self, batch: Batch, training: bool) -> tuple[Tensor, Tensor]:
        read, everything = self._read(batch)
        return self._hidden(everything)["dense_2"], ops.matmul(read, self.linear)

    def activations(self, inputs: Tensor) -> dict[str, Tensor]:
        """Return the output of each hidden layer, by name."""
        return self._hidden(self._read(Batch(inputs))[1])

    def start(self, model: Any, rows: Part, noise: np.ndarray | None = None) -> None:
        """Initialise the model as a factor analysis of the rows.

        `noise` is each input's share of noise. With it the fit is by maximum likelihood, and
        without it spare latents get some variance to start on.
        """
        batch = model.preprocessing.batch(dense_sample(rows, START_ROWS, model.preprocessing))
        components = None if self.axes is None else self.axes.shape[1]
        fit = fit_linear(model.preprocessing, batch, model.latent_dim, components, noise)
        slopes, bias = model.likelihood.start(batch, fit)
        model.covariance.start(fit.variances)
        for variable, value in (
            (self.centre, fit.centre),
            (self.axes, fit.components),
            (self.linear, fit.encoding),
            (model.mean_layer.kernel, np.zeros(model.mean_layer.kernel.shape)),
            (model.decoder.linear, slopes),
            (model.decoder.bias, bias),
            (model.prior_weight, 1 / len(rows.rows)),
        ):
            if variable is not None:
                variable.assign(np.asarray(value, "float32"))

    def penalty(self, head: Tensor) -> Tensor:
        return self._penalty(head)

    def latent_axes(self) -> list[tuple[Any, int]]:
        return [(self.linear, 1)]

    def _read(self, batch: Batch) -> tuple[Tensor, Tensor]:
        inputs = batch.inputs
        if self._is_counts:
            depth = ops.maximum(ops.sum(inputs, axis=1, keepdims=True), 1.0) / self.total
            inputs, extra = ops.log(1 + inputs / depth), ops.log(depth)
        else:
            extra = _zeros(inputs, self._cells) if batch.mask is None else 1 - batch.mask
        read = inputs - self.centre
        if self.axes is not None:
            read = ops.matmul(read, self.axes)
            extra = ops.mean(extra, axis=1, keepdims=True)
        read = self._with_covariates(read, batch.covariates)
        return read, ops.concatenate([read, extra], axis=1)


class FactorDecoder(_Network, Decoding):
    """Maps latents, and any covariates, to one output for each input."""

    def __init__(self, schema: Schema, latent_dim: int, units: int, seed: int) -> None:
        (width,), inputs = schema.output_shape, latent_dim + schema.covariate_width
        super().__init__("decoder", schema, inputs, _FIRST_FAN_IN, units, seed)
        self._latent_dim = latent_dim
        self.kernel_3 = self._weight("kernel_3", np.zeros((units, width)))
        self.linear = self._weight("linear", np.zeros((inputs, width)))
        self.bias = self._weight("bias", np.zeros(width))

    def outputs(self, latents: Tensor, covariates: Tensor | None, training: bool) -> Tensor:
        inputs = self._with_covariates(latents, covariates)
        non_linear = self._times(self._hidden(inputs)["dense_2"], self.kernel_3)
        return ops.matmul(inputs, self.linear) + non_linear + self.bias

    def activations(self, latents: Tensor) -> dict[str, Tensor]:
        """Return the output of each layer, by name."""
        hidden = self._hidden(self._with_covariates(latents, None))
        return hidden | {"output": self.outputs(latents, None, False)}

    def penalty(self) -> Tensor:
        return self._penalty(self.kernel_3)

    def slope_penalty(self) -> Tensor:
        # Only counts need this prior: a rare gene has too little data to determine its slopes.
        if not self._is_counts:
            return 0.0
        return 0.5 * ops.sum(ops.square(self.linear[: self._latent_dim] / _SLOPE))

    def latent_axes(self) -> list[tuple[Any, int]]:
        return [(self.kernel_1, 0), (self.linear, 0)]


def _zeros(like: Tensor, width: int) -> Tensor:
    return ops.zeros((ops.shape(like)[0], width), "float32")
