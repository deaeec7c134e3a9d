"""The likelihoods of counts. A row's mean is its total times a softmax, so depth is no factor."""

import math
from typing import Any

import numpy as np
from keras import ops

from fondue_tf.backend import Tensor
from fondue_tf.datasets.preprocessing import Batch
from fondue_tf.datasets.preprocessing.schema import CountSchema
from fondue_tf.models.likelihood_layer import QUICKER, LikelihoodLayer


class Poisson(LikelihoodLayer):
    """Counts whose variance equals their mean."""

    def __init__(self, schema: CountSchema, **kwargs: Any) -> None:
        super().__init__(schema.output_shape, name="likelihood", **kwargs)
        self._totals = np.array(schema.totals)
        self.typical_total = self.add_weight((), "ones", trainable=False, name="typical_total")
        self.typical_total.assign(np.float32(max(np.median(self._totals), 1)))

    def log_prob(self, batch: Batch, outputs: Tensor) -> Tensor:
        counts = batch.inputs
        totals = ops.maximum(ops.sum(counts, axis=1, keepdims=True), 1e-6)
        log_mean = outputs + (ops.log(totals) - ops.logsumexp(outputs, axis=1, keepdims=True))
        return self._log_prob(counts, log_mean) - log_rising(1.0, counts)

    def mean(self, outputs: Tensor) -> Tensor:
        return ops.softmax(outputs) * self.typical_total

    def sample(self, outputs: Tensor, rng: np.random.Generator) -> np.ndarray:
        shares = ops.convert_to_numpy(ops.softmax(outputs))
        totals = np.quantile(self._totals, rng.random((len(shares), 1)))
        return rng.poisson(self._rates(totals * shares, rng)).astype(np.float32)

    def baseline_loss(self, batch: Batch, mean: np.ndarray) -> Tensor:
        return self.loss(batch, ops.broadcast_to(np.log(mean + 1e-6), batch.inputs.shape))

    def _log_prob(self, counts: Tensor, log_mean: Tensor) -> Tensor:
        """Return the log-probability, less the term in the count's factorial."""
        return counts * log_mean - ops.exp(log_mean)

    def _rates(self, means: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return means


class NegativeBinomial(Poisson):
    """Counts with the variance μ + μ²/θ, where each column has a learned θ."""

    def __init__(self, schema: CountSchema, **kwargs: Any) -> None:
        super().__init__(schema, **kwargs)
        self.dispersion = self.add_weight(schema.output_shape, "zeros", name="dispersion")

    @property
    def theta(self) -> Tensor:
        """The inverse of each column's dispersion. It starts near 3, and stays under 1,000."""
        return 1 / (1e-3 + ops.exp(QUICKER * self.dispersion - 1))

    def _log_prob(self, counts: Tensor, log_mean: Tensor) -> Tensor:
        theta = self.theta
        ratio = log_mean - ops.log(theta)
        rest = counts * ratio - (counts + theta) * ops.log(1 + ops.exp(ratio))
        return log_rising(theta, counts) + rest

    def _rates(self, means: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        theta = ops.convert_to_numpy(self.theta)
        return rng.gamma(theta, means / theta)


def log_rising(start: Tensor, count: Tensor) -> Tensor:
    """Return log Γ(start + count) − log Γ(start) for whole counts, to about 1e-4.

    Stirling's series serves the counts above 0. It takes a fraction of the time of `lgamma`.
    """
    first, last = start + 1.0, start + ops.maximum(count, 1.0)
    if isinstance(start, float):
        log_start, log_first = math.log(start), math.log(first)
    else:
        log_start, log_first = ops.log(start), ops.log(first)
    log_last = ops.log(last)
    value = (first - 0.5) * (log_last - log_first) + (last - first) * (log_last - 1) + log_start
    return ops.where(count > 0, value + _remainder(last) - _remainder(first), 0.0)


def _remainder(x: Tensor) -> Tensor:
    """Return what Stirling's formula leaves of log Γ(x), for x ≥ 1, as a continued fraction."""
    square = x * x
    return (square + 53 / 210) / (12 * x * (square + 2 / 7))
