"""The likelihood of a table in which each column has a kind and a learned noise."""

import math

import numpy as np
from keras import ops

from fondue_tf.backend import Tensor
from fondue_tf.models.likelihoods.base import NOISE_PACE, Likelihood
from fondue_tf.models.linear_start import LinearFit
from fondue_tf.preprocessing import Batch
from fondue_tf.preprocessing.column_schema import ColumnSchema
from fondue_tf.preprocessing.factors import LEAST_NOISE

_LEAST_WILD, _MOST_WILD = 1e-4, 0.1
_LARGEST_LOGIT = 25.0


class Columns(Likelihood):
    """A normal for each number and a softmax for each category, with missing cells left out.

    The normal has a learned deviation, and is mixed with a little of Student's t with two degrees
    of freedom, so that a wild cell does no harm. A tied value is an interval of that mixture.
    """

    schema = ColumnSchema

    def __init__(self, schema: ColumnSchema) -> None:
        self._schema = schema
        self._numbers = schema.starts[schema.numbers]
        groups = [np.unique(slots) for slots in schema.slots.values()]
        self._levels = np.concatenate([np.empty(0, int), *groups])
        # For each input, the category that it is a level of. It spans all the inputs, since
        # gathering the levels first would cost more, above all in the gradient.
        self._members = np.zeros((*schema.output_shape, len(groups)), "float32")
        for place, group in enumerate(groups):
            self._members[group, place] = 1
        self._order = np.argsort([*schema.numbers, *schema.slots])
        self._owners = np.repeat(np.arange(len(groups)), [*map(len, groups)])
        self._layout = np.full(schema.output_shape, len(self._numbers) + len(self._levels))
        self._layout[[*self._numbers, *self._levels]] = np.arange(self._layout[0])
        self.log_scale = self.add_weight((len(self._numbers),), "zeros", name="log_scale")
        self.wildness = self.add_weight((len(self._numbers),), "zeros", name="wildness")

    @property
    def scale(self) -> Tensor:
        """The deviation of each number's noise."""
        return ops.sqrt(LEAST_NOISE**2 + ops.exp(2 * NOISE_PACE * self.log_scale))

    def set_noise(self, variances: np.ndarray) -> None:
        """Set the noise from a variance for each input."""
        above = np.maximum(variances[self._numbers] - LEAST_NOISE**2, LEAST_NOISE**2)
        self.log_scale.assign((np.log(above) / (2 * NOISE_PACE)).astype("float32"))

    def start(self, batch: Batch, fit: LinearFit) -> tuple[np.ndarray, np.ndarray]:
        """Set the noise from a linear fit, and return the decoder's slopes and bias."""
        schema, variance = self._schema, np.minimum(batch.inputs.var(axis=0), 1)
        # The linear fit underestimates some slopes, so `gain` enlarges them: an interval's mean
        # varies less than the underlying normal, and a probability less than its logit.
        gain = 1 / np.maximum(np.where(schema.centre > 0, schema.centre, variance), 0.05)
        is_point = np.array([not c.shares and not c.has_intervals for c in schema.described])
        is_point = is_point[schema.owners]
        self.set_noise(np.where(is_point, fit.noise, np.clip(fit.noise * gain, 0.01, 1)))
        bias = np.where(schema.centre > 0, np.log(np.maximum(fit.centre, 1e-4)), fit.centre)
        return fit.slopes * np.where(is_point, 1, gain), bias

    def log_prob(self, batch: Batch, outputs: Tensor) -> Tensor:
        if not len(self._levels):
            cells = self._of_numbers(batch.inputs, batch.targets, outputs, self.scale)
        else:
            inputs, means = (ops.take(x, self._numbers, axis=1) for x in (batch.inputs, outputs))
            logits, totals = self._softmax_parts(outputs)
            chosen = ops.matmul(batch.inputs * logits, self._members)
            parts = [chosen - ops.log(totals)]
            if len(self._numbers):
                parts.insert(0, self._of_numbers(inputs, batch.targets, means, self.scale))
            cells = ops.take(ops.concatenate(parts, axis=1), self._order, axis=1)
        return cells if batch.mask is None else cells * batch.mask

    def mean(self, outputs: Tensor) -> Tensor:
        if not len(self._levels):
            return outputs
        logits, totals = self._softmax_parts(outputs)
        chances = ops.exp(ops.take(logits, self._levels, axis=1)) / ops.take(
            totals, self._owners, axis=1
        )
        parts = [ops.take(outputs, self._numbers, axis=1), chances, ops.zeros_like(outputs[:, :1])]
        return ops.take(ops.concatenate(parts, axis=1), self._layout, axis=1)

    def sample(self, outputs: Tensor, rng: np.random.Generator) -> np.ndarray:
        drawn = np.array(ops.convert_to_numpy(self.mean(outputs)), float)
        noise = rng.standard_normal((len(drawn), len(self._numbers)))
        drawn[:, self._numbers] += ops.convert_to_numpy(self.scale) * noise
        # Sample a category by dividing each probability by an exponential draw and taking the
        # largest (the Gumbel-max trick).
        drawn[:, self._levels] /= rng.exponential(size=(len(drawn), len(self._levels)))
        for group in range(self._members.shape[1]):
            slots = self._levels[self._owners == group]
            drawn[:, slots] = drawn[:, slots] == drawn[:, slots].max(axis=1, keepdims=True)
        return drawn

    def baseline(self, batch: Batch, mean: np.ndarray) -> Tensor:
        # Imputed inputs can make a rare level's mean negative.
        shares = np.maximum(mean[self._levels], 0)
        chosen = ops.take(batch.inputs, self._levels, axis=1) * np.log(shares + 1e-6)
        inputs = ops.take(batch.inputs, self._numbers, axis=1)
        numbers = self._of_numbers(inputs, batch.targets, mean[self._numbers], 1.0)
        cells = ops.concatenate([numbers, ops.matmul(chosen, self._members[self._levels])], axis=1)
        return ops.take(cells, self._order, axis=1) * (1.0 if batch.mask is None else batch.mask)

    def _softmax_parts(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        logits = ops.clip(outputs, -_LARGEST_LOGIT, _LARGEST_LOGIT)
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
        wild = _LEAST_WILD + _MOST_WILD * ops.sigmoid(NOISE_PACE * self.wildness - 4)
        return ops.log((1 - wild) * normal + wild * wide)
