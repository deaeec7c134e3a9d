"""A model in training, which can be stopped, saved and taken further with the same numbers."""

import json
import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from fondue_tf import backend
from fondue_tf.datasets.dataset import Part
from fondue_tf.evaluation.losses import loss_terms
from fondue_tf.models import VAE, batching
from fondue_tf.models.optimizers import adam
from fondue_tf.runs.checkpoints import Checkpoints
from fondue_tf.training import feeding, signals
from fondue_tf.training.batches import Schedule

SAVE_EVERY = 30.0  # seconds


class Trainer:
    """Compiles a model once, with an Adam of its own, and runs Keras's `fit` in stages.

    Attributes:
        diverged: Whether the loss became NaN or infinite.
        curve: Rows of step, loss, reconstruction and KL; each a mean since the row before.
        marks: Numbers that the caller wants saved with the model, by name.
        earlier_seconds: The time that the checkpoint which was resumed had taken.
    """

    def __init__(
        self, model: VAE, part: Part, settings: Mapping[str, Any], seed: int, saved: Checkpoints
    ) -> None:
        self.model, self._part, self._saved = model, part, saved
        self._schedule = Schedule(part.rows, settings["batch_size"], seed)
        self.diverged = False
        self.curve: list[Sequence[float]] = []
        self.marks: dict[str, float] = {}
        self.earlier_seconds = 0.0
        self._began = self._saved_at = time.monotonic()
        backend.forget_kernels()
        model.compile(adam(settings))
        model.optimizer.build(model.trainable_variables)
        self._looped = backend.looped_train_function(model)
        self._plain = None

    @property
    def step(self) -> int:
        """The steps done, in this process and before."""
        return int(ops.convert_to_numpy(self.model.optimizer.iterations))

    def resume(self, up_to: int) -> None:
        """Load the newest checkpoint that is ahead of the model, and not beyond `up_to`."""
        self._saved.load(self._restore, range(self.step + 1, up_to + 1))

    def save(self) -> None:
        """Write a checkpoint: the weights, Adam's state and the state of the noise."""
        self._saved_at = time.monotonic()
        if self._saved.folder and not self.diverged:
            seconds = self.earlier_seconds + self._saved_at - self._began
            notes = {"curve": self.curve, "marks": self.marks, "seconds": seconds}
            arrays = {f"v{n}": ops.convert_to_numpy(v) for n, v in enumerate(self._variables)}
            self._saved.save(self.step, {"notes": json.dumps(notes), **arrays})

    def run_to(
        self,
        steps: int,
        report: Callable[[int, str], None],
        callbacks: Sequence[keras.callbacks.Callback] = (),
        held_out: Part | None = None,
    ) -> None:
        """Train until `steps` are done, the loss stops being a number, or a callback says stop.

        Ctrl-C and SIGTERM take effect once a checkpoint is saved.
        """
        while self.step < steps and not self.diverged:
            report(self.step, "")
            with signals.deferred(self._saved.folder is not None) as caught:
                self._fit(_Monitor(self, steps, report, caught), callbacks, held_out)
                self.save()
            if not caught:  # Otherwise the program's own handler has let us go on.
                break

    def save_if_due(self) -> None:
        """Save, if `SAVE_EVERY` seconds have passed since the last time."""
        if time.monotonic() - self._saved_at >= SAVE_EVERY:
            self.save()

    def _fit(
        self, monitor: "_Monitor", callbacks: Sequence[Any], held_out: Part | None = None
    ) -> None:
        # A user's callbacks get every batch and real epochs, each with a validation. Without them,
        # Keras's epochs are only the points of the curve: small data would idle between real ones.
        model, schedule, start = self.model, self._schedule, self.step
        period = schedule.steps_per_epoch if callbacks else feeding.CURVE_STEPS
        stride = 1 if callbacks else feeding.stride(model, schedule.batch_size)
        looped = self._looped if stride > 1 else None
        rows = schedule.batches(start, monitor.steps)
        batches = (batching.read(self._part.data, each, model.preprocessing) for each in rows)
        stream = feeding.stacks(batches, stride) if looped else ((batch,) for batch in batches)
        validation = [_Validation(held_out, callbacks)] if callbacks and held_out else []
        model.train_function = looped or self._plain
        model.steps_per_execution = 1 if looped else stride
        try:
            model.make_train_function()
            self._plain = None if looped else model.train_function
            model.fit(
                backend.connect(model, feeding.ahead(stream)),
                steps_per_epoch=period // stride if looped else period,
                epochs=math.ceil((monitor.steps - start) / period),
                callbacks=[monitor, *validation, *callbacks],
                shuffle=False,
                verbose=0,
            )
        finally:  # The user's own `fit` may come next.
            model.train_function, model.steps_per_execution = None, 1

    @property
    def _variables(self) -> list[Any]:
        return [*self.model.variables, *self.model.optimizer.variables]

    def _restore(self, arrays: dict[str, np.ndarray]) -> None:
        variables, notes = self._variables, json.loads(str(arrays.pop("notes")))
        values = [arrays[f"v{n}"] for n in range(len(arrays))]
        if [value.shape for value in values] != [tuple(each.shape) for each in variables]:
            raise ValueError("it holds another model")
        for variable, value in zip(variables, values, strict=True):
            variable.assign(value)
        self.curve, self.marks = notes["curve"], notes["marks"]
        self.earlier_seconds = notes["seconds"]


class _Monitor(keras.callbacks.Callback):
    """Stops `fit` at an exact step, keeps the curve, and saves now and then."""

    def __init__(
        self, trainer: Trainer, steps: int, report: Callable[[int, str], None], caught: list[int]
    ) -> None:
        super().__init__()
        self.steps, self._trainer, self._report, self._caught = steps, trainer, report, caught

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        model, trainer = self.model, self._trainer  # On JAX, reading `model` updates its state.
        trainer.diverged, step = not math.isfinite(logs["loss"]), trainer.step
        if trainer.diverged or step == self.steps or self._caught:
            model.stop_training = True
        else:
            trainer.save_if_due()
        self._report(step, f"loss {logs['loss']:.1f}")

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        terms = (float(logs[name]) for name in ("loss", "reconstruction", "kl"))
        self._trainer.curve.append((self._trainer.step, *terms))


class _Validation(keras.callbacks.Callback):
    """Adds the held-out terms to each epoch's logs, for the callbacks that follow."""

    def __init__(self, held_out: Part, others: Sequence[keras.callbacks.Callback]) -> None:
        super().__init__()
        self._held_out, self._others = held_out, others

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        model = self.model
        for callback in self._others:
            callback.on_test_begin({})
        terms = loss_terms(model, self._held_out, model.seed)
        penalties = sum(float(ops.sum(loss)) for loss in model.losses)
        found = {"loss": terms.objective(model.beta) + penalties, **terms._asdict()}
        for callback in self._others:
            callback.on_test_end(found)
        logs.update({f"val_{name}": value for name, value in found.items()})
