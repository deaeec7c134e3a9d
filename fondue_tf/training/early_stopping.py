"""Ends training when the validation loss has stopped falling."""

import math

import numpy as np

from fondue_tf.training.feeding import Feed
from fondue_tf.training.trainer import Observer, Trainer

# The steps without a fall in the loss after which training stops. In a long run the wait is longer:
# half the steps that were done up to the last fall.
USUAL_PATIENCE = 1_000

# The smallest fall, in nats, that restarts the wait. A smaller one still updates the best weights.
_TOLERANCE = 0.01


class EarlyStopping(Observer):
    """Judges the running average of the weights every 100 steps, and remembers the best."""

    period = 100

    def __init__(self, trainer: Trainer, validation: Feed, patience: int = USUAL_PATIENCE) -> None:
        self._trainer = trainer
        self._validation = validation
        self._patience = patience

    @property
    def has_stopped(self) -> bool:
        """Whether the loss has gone without falling for too long."""
        step = self._trainer.step
        fell_at = self._trainer.notes.get("fell_at", step)
        return step % self.period == 0 and step - fell_at >= max(self._patience, fell_at / 2)

    def before(self) -> None:
        if not self._trainer.notes:  # A model that was trained before may be at its best now.
            self._judge()

    def after(self, count: int, totals: np.ndarray) -> bool:
        if self._trainer.step % self.period:
            return False
        self._judge()
        return self.has_stopped

    def restore_best(self) -> int:
        """Give the model the best weights, and return the step at which it had them."""
        self._judge()
        trainer = self._trainer
        trainer.use(trainer.kept.get("best") or trainer.loop.state.weights)
        return int(trainer.notes.get("best_step", trainer.step))

    def _judge(self) -> None:
        trainer, notes, beta = self._trainer, self._trainer.notes, self._trainer.model.beta
        if notes.get("beta", beta) != beta or notes.get("best_step", math.inf) < trainer.warm_up:
            # Losses from before β reached its final value are for another objective.
            notes.clear()
        loss = trainer.measure(np.arange(len(self._validation)), self._validation).loss
        if loss < notes.get("fell_to", math.inf) - _TOLERANCE:
            notes |= {"fell_to": loss, "fell_at": trainer.step}
        if loss < notes.get("best_loss", math.inf):
            notes |= {"best_loss": loss, "best_step": trainer.step, "beta": beta}
            trainer.kept["best"] = trainer.loop.state.average
