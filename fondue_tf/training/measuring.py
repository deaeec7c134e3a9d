"""Measures a model during training, in a compiled program and with the same noise each time."""

import math
from typing import NamedTuple

import numpy as np
from keras import ops

from fondue_tf.backend import Tensor
from fondue_tf.evaluation.losses import paired_noise
from fondue_tf.models import VAE
from fondue_tf.preprocessing import Batch
from fondue_tf.training.feeding import Feed
from fondue_tf.training.loop import Loop, take

# The fewest posterior samples in one measurement. They come in antithetic pairs.
_DRAWS = 1_024
_CALL_ROWS = 512
_CALL_BYTES = 2**22


class Measured(NamedTuple):
    """A model's losses and latents on some rows. The last three cover only latents that are on.

    Attributes:
        beta: The weight of the KL in `losses`.
        reconstruction: The reconstruction term of each row.
        kl: The KL term of each row.
        columns: The reconstruction term of each column, averaged over the rows.
        mean: The mean of each row's posterior.
        variance: The variance of each row's posterior.
        sampled: The samples behind the losses, as (draws, rows, latents).
    """

    beta: float
    reconstruction: np.ndarray
    kl: np.ndarray
    columns: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    sampled: np.ndarray

    @property
    def losses(self) -> np.ndarray:
        """The objective of each row."""
        with np.errstate(invalid="ignore"):
            return self.reconstruction + self.beta * self.kl

    @property
    def loss(self) -> float:
        """The mean of the losses, or infinity if the model has diverged."""
        return float(self.losses.mean()) if np.isfinite(self.losses).all() else math.inf


def measure(
    loop: Loop, weights: list, gates: np.ndarray, feed: Feed, rows: np.ndarray, seed: int
) -> Measured:
    """Measure a loop's model with some weights and gates, on some rows of a feed."""
    width, pairs = loop.model.covariance.noise_dim, -(-_DRAWS // (2 * len(rows)))
    half = paired_noise(seed, 0, slice(0, pairs * len(rows)), width)
    size, count = min(_CALL_ROWS, max(_CALL_BYTES // feed.row_bytes, 1)), 2 * len(half)
    shape = (-(-count // size), size)
    noise = np.resize(np.vstack([half, -half]), (*shape, width))
    shares = ((np.arange(math.prod(shape)) < count) / count).astype(np.float32).reshape(shape)
    calls = [
        loop.measure(_terms, weights, *feed.take(some), *rest, gates)
        for some, *rest in zip(np.resize(rows, shape), noise, shares, strict=True)
    ]
    columns, *by_row = zip(*calls, strict=True)
    reconstruction, kl, mean, variance, sampled = (
        np.concatenate(parts)[:count].reshape(2 * pairs, len(rows), -1) for parts in by_row
    )
    with np.errstate(invalid="ignore"):  # A diverged model may give infinities of both signs.
        terms = [term.mean(axis=(0, 2), dtype=float) for term in (reconstruction, kl)]
        terms.append(np.sum(columns, axis=0, dtype=float))
    latents = (array[..., gates > 0] for array in (mean[0], variance[0], sampled))
    return Measured(loop.model.beta, *terms, *latents)


def _terms(
    model: VAE, data: Batch, rows: Tensor, noise: Tensor, shares: Tensor, gates: Tensor
) -> tuple:
    found = model.terms(take(data, rows), noise, gates)
    names = ("reconstruction", "kl", "mean", "variance", "sampled")
    return ops.sum(shares[:, None] * found["cells"], axis=0), *(found[name] for name in names)
