"""A wide model whose latents can be turned off, all in one compiled program."""

import math
from typing import NamedTuple

import keras
import numpy as np
from keras import ops

from fondue_tf.backend import Tensor
from fondue_tf.datasets.dataset import Part
from fondue_tf.datasets.preprocessing import Batch
from fondue_tf.evaluation.losses import paired_noise
from fondue_tf.models import VAE
from fondue_tf.models.table_vae import TableVAE
from fondue_tf.records.settings import TrainingSettings
from fondue_tf.training.early_stopping import AVERAGE_DECAY
from fondue_tf.training.feeding import Feed
from fondue_tf.training.loop import TERMS, State, take
from fondue_tf.training.schedule import Schedule
from fondue_tf.training.trainer import make_loop, steps_per_call

_WARM_UP = 100  # steps
_DRAWS = 1_024  # Each measurement scores at least this many samples, in opposite pairs.
_CALL_ROWS = 512
_CALL_BYTES = 2**22


class Measured(NamedTuple):
    """A model on some rows. The last three arrays cover only the latents that are on.

    Attributes:
        losses: The objective of each row.
        columns: The reconstruction term of each column, averaged over the rows.
        mean: The mean of each row's posterior.
        variance: Its variance.
        sampled: The samples behind the losses, as (draws, rows, latents).
    """

    losses: np.ndarray
    columns: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    sampled: np.ndarray

    @property
    def loss(self) -> float:
        """The mean of the losses, or infinity if the model has diverged."""
        return float(self.losses.mean()) if np.isfinite(self.losses).all() else math.inf


class GatedModel:
    """Trains a model on some rows of a feed, and measures the running average of its weights.

    Attributes:
        gates: 1 for each latent that is on, and 0 for the others.
        strength: That of the prior on a `TableVAE`'s decoder.
        steps: All the steps done, with those that were undone again.
        curve: Rows of step, loss, reconstruction and KL.
    """

    def __init__(
        self, model: VAE, feed: Feed, rows: np.ndarray, settings: TrainingSettings, seed: int
    ) -> None:
        self.model, self._feed, self._seed = model, feed, seed
        self.loop = make_loop(model, settings, average_decay=AVERAGE_DECAY, objective=_objective)
        self._schedule = Schedule(rows, feed.batch_size(settings.batch_size, len(rows)), seed)
        self._length = steps_per_call(model, feed, self._schedule.batch_size)
        self.gates, self.strength = np.ones(model.latent_dim, np.float32), 1.0
        self.steps, self.curve = 0, list[tuple[float, ...]]()

    @property
    def size(self) -> int:
        """The number of latents that are on."""
        return int(self.gates.sum())

    def part(self, rows: np.ndarray) -> Part:
        """Return the rows at some positions in the feed."""
        return Part(self._feed.part.data, self._feed.part.rows[rows])

    def train(
        self, steps: int, gates: np.ndarray | None = None, rate: float = 1.0, hide: bool = False
    ) -> None:
        """Do some steps. New `gates` are faded in over the first half of them."""
        before, self.gates = self.gates, self.gates if gates is None else gates
        totals = np.zeros(len(TERMS))
        for start in range(0, steps, self._length):
            count, now = min(self._length, steps - start), np.arange(1, self._length + 1)
            rows = self._schedule.batches(self.steps, self.steps + count)
            rows = np.resize(rows, (self._length, rows.shape[1]))
            faded = np.minimum(2 * (start + now) / steps, 1)[:, None]
            totals += self.loop.run(
                *self._feed.take(self._feed.with_hidden(rows) if hide else rows),
                count,
                gates=before + faded * (self.gates - before),
                strength=np.full(self._length, self.strength),
                rate=rate * np.minimum((self.loop.step + now) / _WARM_UP, 1),
            )
            self.steps += count
        self.curve.append((self.steps, *(totals / steps).tolist()))

    def measure(self, rows: np.ndarray) -> Measured:
        """Measure the model on some rows. Every call draws the same noise for them."""
        width, pairs = self.model.latent_dim, -(-_DRAWS // (2 * len(rows)))
        half = paired_noise(self._seed, 0, slice(0, pairs * len(rows)), width)
        size = min(_CALL_ROWS, max(_CALL_BYTES // self._feed.row_bytes, 1))
        shape = (-(-2 * len(half) // size), size)
        noise = np.resize(np.vstack([half, -half]), (*shape, width))
        calls = [
            self.loop.measure(_terms, self.loop.state.average, *self._feed.take(a), b, self.gates)
            for a, b in zip(np.resize(rows, shape), noise, strict=True)
        ]
        losses, cells, mean, variance, sampled = (
            np.concatenate(parts)[: 2 * len(half)].reshape(2 * pairs, len(rows), -1)
            for parts in zip(*calls, strict=True)
        )
        on = self.gates > 0
        return Measured(
            losses.mean(axis=(0, 2), dtype=float),
            cells.mean(axis=(0, 1), dtype=float),
            *(array[..., on] for array in (mean[0], variance[0], sampled)),
        )

    def restart(self, weights: list[Tensor], gates: np.ndarray) -> None:
        """Go on from some earlier weights, with a new Adam."""
        weights = [ops.convert_to_tensor(weight) for weight in weights]
        zeros = [ops.zeros_like(weight) for weight in weights]
        self.loop.state = State(weights, self.loop.state.others, zeros, zeros, weights)
        self.loop.step, self.gates = 0, gates

    def store(self) -> None:
        """Give the model the running average of its weights."""
        self.loop.state = self.loop.state._replace(weights=self.loop.state.average)
        self.loop.store()
        if isinstance(self.model, TableVAE):
            self.model.prior_strength.assign(self.strength)


def _pass(model: VAE, batch: Batch, noise: Tensor, gates: Tensor, training: bool) -> tuple:
    """Return the decoder's outputs, each row's KL, and the mean, variance and sample."""
    mean, parameters = model.infer(batch.unwrap(), training)
    # A fading latent pays its whole KL, or the encoder would answer the fade by shouting.
    is_on = ops.ceil(gates)
    log_variance = parameters["log_variance"] * is_on
    variance = ops.exp(log_variance)
    sampled = mean + ops.exp(0.5 * log_variance) * noise
    kl = 0.5 * ops.sum(is_on * (mean * mean + variance - 1 - log_variance), axis=1)
    return model._outputs(sampled * gates, batch, training), kl, mean, variance, sampled


def _objective(model: VAE, batch: Batch, values: dict[str, Tensor]) -> tuple[Tensor, ...]:
    batch = model._as_batch(batch)
    size = (batch.inputs.shape[0], model.latent_dim)
    noise = keras.random.normal(size, dtype="float32", seed=model.training_noise)
    outputs, kl, *_ = _pass(model, batch, noise, values["gates"], True)
    reconstruction, kl = ops.mean(model.likelihood_layer.loss(batch, outputs)), ops.mean(kl)
    penalty = sum(ops.sum(loss) for loss in model.losses)
    if isinstance(model, TableVAE):
        penalty += model.penalty(values["strength"])
    return reconstruction + model.beta * kl + penalty, reconstruction, kl


def _terms(model: VAE, data: Batch, rows: Tensor, noise: Tensor, gates: Tensor) -> tuple:
    batch = model._as_batch(take(data, rows))
    outputs, kl, *latents = _pass(model, batch, noise, gates, False)
    losses = model.likelihood_layer.loss(batch, outputs) + model.beta * kl
    return losses, -model.likelihood_layer.log_prob(batch, outputs), *latents
