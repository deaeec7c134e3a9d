"""The likelihood of a table in which each column has a kind and a learned noise."""

import math
from typing import Any

import numpy as np
from keras import ops

from fondue_tf.backend import Tensor
from fondue_tf.datasets.preprocessing import Batch
from fondue_tf.datasets.preprocessing.factors import LEAST_NOISE
from fondue_tf.datasets.preprocessing.schema import ColumnSchema
from fondue_tf.models.likelihood_layer import QUICKER, LikelihoodLayer

_LEAST_WILD, _MOST_WILD = 1e-4, 0.1
_LARGEST_LOGIT = 25.0


class Columns(LikelihoodLayer):
    """A normal for each number and a softmax for each category, with missing cells left out.

    The normal has a learned deviation, and is mixed with a little of Student's t with two degrees
    of freedom, so that a wild cell does no harm. A tied value is an interval of that mixture.
    """

    def __init__(self, schema: ColumnSchema, **kwargs: Any) -> None:
        super().__init__(schema.output_shape, name="likelihood", **kwargs)
        self._numbers = schema.starts[schema.numbers]
        groups = [np.unique(slots) for slots in schema.slots.values()]
        self._levels = np.concatenate([np.empty(0, int), *groups])
        self._members = np.repeat(np.eye(len(groups), dtype="float32"), [*map(len, groups)], 0)
        self._order = np.argsort([*schema.numbers, *schema.slots])
        self._owners = np.repeat(np.arange(len(groups)), [*map(len, groups)])
        self._layout = np.full(schema.output_shape, len(self._numbers) + len(self._levels))
        self._layout[[*self._numbers, *self._levels]] = np.arange(self._layout[0])
        self.log_scale = self.add_weight((len(self._numbers),), "zeros", name="log_scale")
        self.wildness = self.add_weight((len(self._numbers),), "zeros", name="wildness")

    @property
    def constants(self) -> Any:
        return self._layout.tolist(), self._owners.tolist()

    @property
    def scale(self) -> Tensor:
        """The deviation of each number's noise."""
        return ops.sqrt(LEAST_NOISE**2 + ops.exp(2 * QUICKER * self.log_scale))

    def set_noise(self, variances: np.ndarray) -> None:
        """Set the noise from a variance for each input."""
        above = np.maximum(variances[self._numbers] - LEAST_NOISE**2, LEAST_NOISE**2)
        self.log_scale.assign((np.log(above) / (2 * QUICKER)).astype("float32"))

    def log_prob(self, batch: Batch, outputs: Tensor) -> Tensor:
        if not len(self._levels):
            cells = self._of_numbers(batch.inputs, batch.targets, outputs, self.scale)
        else:
            inputs, means = (ops.take(x, self._numbers, axis=1) for x in (batch.inputs, outputs))
            logits, totals = self._softmax_parts(outputs)
            chosen = ops.matmul(
                ops.take(batch.inputs, self._levels, axis=1) * logits, self._members
            )
            parts = [chosen - ops.log(totals)]
            if len(self._numbers):
                parts.insert(0, self._of_numbers(inputs, batch.targets, means, self.scale))
            cells = ops.take(ops.concatenate(parts, axis=1), self._order, axis=1)
        return cells if batch.mask is None else cells * batch.mask

    def mean(self, outputs: Tensor) -> Tensor:
        if not len(self._levels):
            return outputs
        logits, totals = self._softmax_parts(outputs)
        chances = ops.exp(logits) / ops.take(totals, self._owners, axis=1)
        parts = [ops.take(outputs, self._numbers, axis=1), chances, ops.zeros_like(outputs[:, :1])]
        return ops.take(ops.concatenate(parts, axis=1), self._layout, axis=1)

    def sample(self, outputs: Tensor, rng: np.random.Generator) -> np.ndarray:
        drawn = np.array(ops.convert_to_numpy(self.mean(outputs)), float)
        noise = rng.standard_normal((len(drawn), len(self._numbers)))
        drawn[:, self._numbers] += ops.convert_to_numpy(self.scale) * noise
        # The level whose chance over an exponential draw is largest is a draw of the category.
        drawn[:, self._levels] /= rng.exponential(size=(len(drawn), len(self._levels)))
        for group in range(self._members.shape[1]):
            slots = self._levels[self._owners == group]
            drawn[:, slots] = drawn[:, slots] == drawn[:, slots].max(axis=1, keepdims=True)
        return drawn

    def baseline_loss(self, batch: Batch, mean: np.ndarray) -> Tensor:
        loss = -ops.matmul(
            ops.take(batch.inputs, self._levels, axis=1) * np.log(mean[self._levels] + 1e-6),
            self._members,
        )
        inputs = ops.take(batch.inputs, self._numbers, axis=1)
        numbers = -self._of_numbers(inputs, batch.targets, mean[self._numbers], 1.0)
        cells = ops.take(ops.concatenate([numbers, loss], axis=1), self._order, axis=1)
        return ops.sum(cells if batch.mask is None else cells * batch.mask, axis=1)

    def _softmax_parts(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        logits = ops.clip(ops.take(outputs, self._levels, axis=1), -_LARGEST_LOGIT, _LARGEST_LOGIT)
        return logits, ops.matmul(ops.exp(logits), self._members)

    def _of_numbers(
        self, inputs: Tensor, targets: Tensor | None, means: Tensor, scale: Tensor
    ) -> Tensor:
        lower = inputs if targets is None else targets[:, 0]
        below = (lower - means) / scale
        normal = ops.exp(-0.5 * below * below) / (scale * math.sqrt(2 * math.pi))
        root = ops.rsqrt(2 + lower * lower)
        wide = root * root * root
        if targets is not None and targets.shape[1] == 2:
            upper = targets[:, 1]
            above = (upper - means) / scale
            between = 0.5 * (ops.erf(above / math.sqrt(2)) - ops.erf(below / math.sqrt(2)))
            normal = ops.where(upper > lower, ops.maximum(between, 0.0), normal)
            spanned = 0.5 * (upper * ops.rsqrt(2 + upper * upper) - lower * root)
            wide = ops.where(upper > lower, spanned, wide)
        wild = _LEAST_WILD + _MOST_WILD * ops.sigmoid(QUICKER * self.wildness - 4)
        return ops.log((1 - wild) * normal + wild * wide)
