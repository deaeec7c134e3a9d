"""The likelihoods of counts. A row's mean is its total times a softmax, so depth is no factor."""

import math

import numpy as np
from keras import ops

from fondue_tf.backend import Tensor
from fondue_tf.models.likelihoods.base import NOISE_PACE, Likelihood
from fondue_tf.models.linear_start import LinearFit
from fondue_tf.preprocessing import Batch
from fondue_tf.preprocessing.count_schema import CountSchema

# Shrinks the starting slopes of rare genes: those of a column with this total count are halved.
_DOUBTED_COUNTS = 100


class Poisson(Likelihood):
    """Counts whose variance equals their mean."""

    schema = CountSchema

    def __init__(self, schema: CountSchema) -> None:
        self._schema = schema
        self.typical_total = self.add_weight((), "ones", trainable=False, name="typical_total")
        self.typical_total.assign(np.float32(schema.typical_total))

    def start(self, batch: Batch, fit: LinearFit) -> tuple[np.ndarray, np.ndarray]:
        """Return the slopes and bias of each log share, by one step of Poisson regression."""
        counts, inputs = batch.inputs, fit.scores
        totals = np.maximum(counts.sum(axis=1, keepdims=True), 1)
        shares = (counts.sum(axis=0) + 0.1) / totals.sum()
        curvature = inputs.T @ (totals * inputs) + totals.sum() * 0.1 * np.eye(inputs.shape[1])
        slopes = np.linalg.solve(curvature, inputs.T @ counts / shares - inputs.T @ totals)
        slopes = np.clip(slopes / (1 + _DOUBTED_COUNTS / (shares * totals.sum())), -1, 1)
        raised = np.exp(np.clip(inputs @ slopes, -10, 10)).mean(axis=0)
        return slopes, np.log(shares / raised)

    def log_prob(self, batch: Batch, outputs: Tensor) -> Tensor:
        counts = batch.inputs
        totals = ops.maximum(ops.sum(counts, axis=1, keepdims=True), 1e-6)
        log_mean = outputs + (ops.log(totals) - ops.logsumexp(outputs, axis=1, keepdims=True))
        return self._log_prob(counts, log_mean) - log_rising(1.0, counts)

    def mean(self, outputs: Tensor) -> Tensor:
        return ops.softmax(outputs) * self.typical_total

    def redraw(self, batch: Batch, outputs: Tensor) -> Tensor:
        return ops.softmax(outputs) * ops.sum(batch.inputs, axis=1, keepdims=True)

    def sample(self, outputs: Tensor, rng: np.random.Generator) -> np.ndarray:
        shares = ops.convert_to_numpy(ops.softmax(outputs))
        totals = np.quantile(self._schema.totals, rng.random((len(shares), 1)))
        return rng.poisson(self._rates(totals * shares, rng)).astype(np.float32)

    def output_for(self, mean: np.ndarray) -> np.ndarray:
        return np.log(mean + 1e-6)

    def _log_prob(self, counts: Tensor, log_mean: Tensor) -> Tensor:
        """Return the log-probability, less the term in the count's factorial."""
        return counts * log_mean - ops.exp(log_mean)

    def _rates(self, means: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return means


class NegativeBinomial(Poisson):
    """Counts with the variance μ + μ²/θ, where each column has a learned θ."""

    def __init__(self, schema: CountSchema) -> None:
        super().__init__(schema)
        self.dispersion = self.add_weight(schema.output_shape, "zeros", name="dispersion")

    @property
    def theta(self) -> Tensor:
        """The inverse of each column's dispersion. It starts near 3, and stays under 1,000."""
        return 1 / (1e-3 + ops.exp(NOISE_PACE * self.dispersion - 1))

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

    Counts above 0 use Stirling's series, which takes a fraction of the time of `lgamma`.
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
    """Return log Γ(x) minus Stirling's approximation, for x ≥ 1, by a continued fraction."""
    square = x * x
    return (square + 53 / 210) / (12 * x * (square + 2 / 7))
