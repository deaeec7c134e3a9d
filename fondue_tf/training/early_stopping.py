"""Ends a training when the loss on rows that it doesn't train on has stopped falling."""

import math

import numpy as np
from keras import ops

from fondue_tf.backend import Tensor
from fondue_tf.datasets.dataset import Part
from fondue_tf.datasets.preprocessing import Batch
from fondue_tf.evaluation.losses import paired_noise
from fondue_tf.models import VAE
from fondue_tf.records.seeds import generator
from fondue_tf.training.feeding import Feed
from fondue_tf.training.loop import Loop, take
from fondue_tf.training.trainer import Observer, Trainer

AVERAGE_DECAY = 0.97

_DRAWS = 1_000  # Each check scores this many rows, or few rows several times.
_CALL_BYTES = 2**22
_LEAST_PATIENCE = 1_000  # steps, or else half of those that led to the best loss
_TOLERANCE = 0.01  # nats. A smaller fall is kept, but earns no more patience.


def split_validation(part: Part, seed: int) -> tuple[Part, Part]:
    """Divide the training part into rows to train on, and a ninth on which to stop."""
    order = generator(seed, "validation").permutation(part.rows)
    count = min(max(len(order) // 9, 1), _DRAWS)
    kept = order[count:] if len(order) > 1 else order
    return Part(part.data, np.sort(kept)), Part(part.data, np.sort(order[:count]))


def row_losses(loop: Loop, weights: list[Tensor], feed: Feed, seed: int) -> np.ndarray:
    """Return the objective of each row of a feed. Every call draws the same noise."""
    draws = max(_DRAWS // len(feed), 1)
    size = min(max(_CALL_BYTES // feed.row_bytes, 1), _DRAWS)
    calls = np.resize(np.arange(len(feed)), (-(-draws * len(feed) // size), size))
    noise = paired_noise(seed, 0, slice(0, calls.size), loop.model.covariance.noise_dim)
    losses = [
        loop.measure(_objective, weights, *feed.take(rows), some)
        for rows, some in zip(calls, noise.reshape(*calls.shape, -1), strict=True)
    ]
    return np.concatenate(losses)[: draws * len(feed)].reshape(draws, -1).mean(axis=0)


def _objective(model: VAE, data: Batch, rows: Tensor, noise: Tensor) -> Tensor:
    outputs = model(take(data, rows).unwrap(), noise=noise)
    return outputs["reconstruction"] + model.beta * outputs["kl"]


class EarlyStopping(Observer):
    """Judges the running average of the weights every 100 steps, and remembers the best."""

    period = 100

    def __init__(self, trainer: Trainer, validation: Feed, seed: int) -> None:
        self._trainer, self._validation, self._seed = trainer, validation, seed

    @property
    def has_stopped(self) -> bool:
        """Whether the loss has gone without falling for too long."""
        step = self._trainer.step
        fell_at = self._trainer.marks.get("fell_at", step)
        return step % self.period == 0 and step - fell_at >= max(_LEAST_PATIENCE, fell_at / 2)

    def begin(self) -> None:
        if not self._trainer.marks:  # A model that was trained before may be at its best now.
            self._judge()

    def after(self, count: int, totals: np.ndarray) -> bool:
        if self._trainer.step % self.period:
            return False
        self._judge()
        return self.has_stopped

    def restore_best(self) -> int:
        """Give the model the best weights, and return the step at which it had them."""
        self._judge()
        trainer, loop = self._trainer, self._trainer.loop
        if trainer.best:
            loop.state = loop.state._replace(weights=[*map(ops.convert_to_tensor, trainer.best)])
            loop.store()
        return int(trainer.marks.get("best_step", trainer.step))

    def _judge(self) -> None:
        trainer, marks = self._trainer, self._trainer.marks
        average = trainer.loop.state.average
        loss = float(row_losses(trainer.loop, average, self._validation, self._seed).mean())
        if loss < marks.get("fell_to", math.inf) - _TOLERANCE:
            marks |= {"fell_to": loss, "fell_at": trainer.step}
        if loss < marks.get("best_loss", math.inf):
            marks |= {"best_loss": loss, "best_step": trainer.step}
            trainer.best = average
