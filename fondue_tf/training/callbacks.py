"""Runs a user's Keras callbacks as `fit` would."""

import contextlib
import importlib.util
from collections.abc import Iterator, Sequence

import keras
import numpy as np
from keras import ops

from fondue_tf.data.dataset import Part
from fondue_tf.errors import ConfigError
from fondue_tf.evaluation.losses import loss_terms
from fondue_tf.training.loop import TERMS
from fondue_tf.training.trainer import Observer, Trainer

_BATCH_HOOKS = ("on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end")


def check(callbacks: Sequence[keras.callbacks.Callback]) -> None:
    """Refuse callbacks that would fail once training is under way."""
    if not all(isinstance(each, keras.callbacks.Callback) for each in callbacks):
        raise ConfigError(f"callbacks must be a list of Keras callbacks; got {callbacks!r}.")
    writes = any(isinstance(each, keras.callbacks.TensorBoard) for each in callbacks)
    if writes and not importlib.util.find_spec("tensorboard"):
        raise ConfigError("The TensorBoard callback needs its package: pip install tensorboard.")


@contextlib.contextmanager
def watching(
    callbacks: Sequence[keras.callbacks.Callback],
    trainer: Trainer,
    steps: int,
    held_out: Part,
    may_stop: bool = False,
) -> Iterator[None]:
    """Show the callbacks all training inside the `with` block as one `fit` of up to `steps`."""
    if not callbacks:
        yield
        return
    watcher = _Callbacks(callbacks, trainer, steps, held_out, may_stop)
    trainer.observers.insert(0, watcher)
    yield
    trainer.observers.remove(watcher)
    watcher.end()


class _Callbacks(Observer):
    """Calls the epoch hooks, with a validation pass, and the batch hooks if a callback has any.

    The model is up to date in every hook, and what a hook changes in it takes effect.
    """

    def __init__(
        self,
        callbacks: Sequence[keras.callbacks.Callback],
        trainer: Trainer,
        steps: int,
        held_out: Part,
        may_stop: bool,
    ) -> None:
        self._trainer, self._held_out, self._may_stop = trainer, held_out, may_stop
        self._epoch_steps = trainer.schedule.steps_per_epoch
        self._by_batch = any(map(_watches_batches, callbacks))
        self.period = 1 if self._by_batch else self._epoch_steps
        self._hooks = keras.callbacks.CallbackList(
            list(callbacks),
            add_history=True,
            model=trainer.model,
            verbose=0,
            epochs=-(-steps // self._epoch_steps),
            steps=self._epoch_steps,
        )
        self._epoch: int | None = None  # the epoch in progress, or None between epochs
        self._count, self._sums, self._logs = 0, np.zeros(len(TERMS)), dict[str, float]()
        with trainer.loop.exposed():
            trainer.model.stop_training = False
            self._hooks.on_train_begin()

    def before(self) -> None:
        epoch, batch = divmod(self._trainer.step, self._epoch_steps)
        if self._epoch is not None and not self._by_batch:
            return
        with self._trainer.loop.exposed():
            if self._epoch is None:
                self._epoch, self._count, self._sums = epoch, 0, np.zeros(len(TERMS))
                self._hooks.on_epoch_begin(epoch)
            if self._by_batch:
                self._hooks.on_train_batch_begin(batch)

    def after(self, count: int, totals: np.ndarray) -> bool:
        trainer = self._trainer
        self._count, self._sums = self._count + count, self._sums + totals
        self._logs = dict(zip(TERMS, (self._sums / self._count).tolist(), strict=True))
        batch = (trainer.step - 1) % self._epoch_steps
        if (is_last := batch == self._epoch_steps - 1) or self._by_batch:
            with trainer.loop.exposed():
                if self._by_batch:
                    self._hooks.on_train_batch_end(batch, self._logs)
                if is_last:
                    self._end_epoch()
        if trainer.model.stop_training and not self._may_stop:
            raise ConfigError(
                "A callback stopped the training, but a search must decide how long each model "
                "trains. Leave that callback out, and limit the length with `max_steps`."
            )
        return trainer.model.stop_training

    def end(self) -> None:
        with self._trainer.loop.exposed():
            if self._epoch is not None:
                self._end_epoch()
            self._hooks.on_train_end(self._logs)

    def _end_epoch(self) -> None:
        model = self._trainer.model
        self._hooks.on_test_begin({})
        terms = loss_terms(model, self._held_out, model.seed)
        penalties = sum(float(ops.sum(loss)) for loss in model.losses)
        found = {"loss": terms.objective(model.beta) + penalties, **terms._asdict()}
        self._hooks.on_test_end(found)
        self._logs |= {f"val_{name}": value for name, value in found.items()}
        self._hooks.on_epoch_end(self._epoch, self._logs)
        self._epoch = None


def _watches_batches(callback: keras.callbacks.Callback) -> bool:
    hooks = (
        (getattr(callback, name), getattr(keras.callbacks.Callback, name)) for name in _BATCH_HOOKS
    )
    return any(getattr(own, "__func__", own) is not plain for own, plain in hooks)
