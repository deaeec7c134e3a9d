"""Running Keras's `fit` for an exact number of steps, stopping if the loss stops being a number."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from fondue_tf import backend
from fondue_tf.datasets.dataset import Part
from fondue_tf.models import VAE, batching
from fondue_tf.models.optimizers import adam
from fondue_tf.training.batches import Schedule

DIVERGED_ADVICE = (
    "The loss stopped being a number. Try a tenth of the --learning_rate; for a table, also "
    "check for extreme values, and keep --scale=standard."
)

_CURVE_STEPS = 200  # steps averaged into a point of the training curve
_STRIDES = (50, 25, 10, 5, 1)  # steps in one call; each divides _CURVE_STEPS
_STRIDE_VALUES = 2**23  # the most input values in one call, which also bounds its time


class Monitor(keras.callbacks.Callback):
    """Counts the steps, and keeps the training curve.

    Attributes:
        step: The steps done, those of an earlier call included.
        diverged: Whether the loss became NaN or infinite.
        curve: Rows of step, loss, reconstruction and KL; each a mean since the row before.
    """

    def __init__(self, start: int, steps: int, report: Callable[[int, int, str], None]) -> None:
        super().__init__()
        self.step, self.diverged = start, False
        self.curve: list[tuple[float, ...]] = []
        self._steps, self._report = steps, report

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.step = _step_of(self.model)
        self.diverged = not math.isfinite(logs["loss"])
        if self.diverged or self.step == self._steps:
            self.model.stop_training = True
        self._report(self.step, self._steps, f"loss {logs['loss']:.1f}")

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.curve.append((self.step, logs["loss"], logs["reconstruction"], logs["kl"]))


def prepare(model: VAE, settings: Mapping[str, Any]) -> None:
    """Compile a model with an Adam of its own."""
    optimizer = adam(settings)
    model.compile(optimizer)
    optimizer.build(model.trainable_variables)


def fit(
    model: VAE,
    part: Part,
    schedule: Schedule,
    report: Callable[[int, int, str], None],
    callbacks: Sequence[keras.callbacks.Callback] = (),
    held_out: Part | None = None,
) -> Monitor:
    """Train a prepared model from its optimizer's step to the end of the schedule.

    A user's callbacks get every batch and real epochs, each with a validation. Without them,
    Keras's epochs are only the points of the curve: small data would idle between real ones.
    """
    start = _step_of(model)
    monitor = Monitor(start, schedule.steps, report)
    if start >= schedule.steps:
        return monitor
    period = schedule.steps_per_epoch if callbacks else _CURVE_STEPS
    stride = 1 if callbacks else _stride(model, schedule)
    batches = (batching.read(part.data, r, model.preprocessing) for r in schedule.batches(start))
    looped = backend.looped_train_function(model) if stride > 1 else None
    model.train_function, model.steps_per_execution = looped, 1 if looped else stride
    report(start, schedule.steps, "")
    try:
        model.fit(
            _stacks(batches, stride) if looped else ((batch,) for batch in batches),
            steps_per_epoch=period // stride if looped else period,
            epochs=math.ceil((schedule.steps - start) / period),
            validation_data=_Validation(model, held_out) if callbacks and held_out else None,
            callbacks=[monitor, *callbacks],
            shuffle=False,
            verbose=0,
        )
    finally:  # The user's own `fit` may come next.
        model.train_function, model.steps_per_execution = None, 1
    return monitor


def _step_of(model: VAE) -> int:
    return int(ops.convert_to_numpy(model.optimizer.iterations))


def _stride(model: VAE, schedule: Schedule) -> int:
    if not model.jit_compile:  # Such steps are slow, and gain nothing from being grouped.
        return 1
    values = schedule.batch_size * math.prod(model.datum_shape)
    return next(stride for stride in _STRIDES if stride * values <= _STRIDE_VALUES or stride == 1)


def _stacks(batches: Iterator[np.ndarray], stride: int) -> Iterator[tuple]:
    """The stream of `backend.looped_train_function`. Padding the last stack saves a compilation."""
    while group := list(itertools.islice(batches, stride)):
        padding = [group[-1]] * (stride - len(group))
        yield ((np.stack(group + padding), np.array([len(group)], np.int32)),)


class _Validation(keras.utils.PyDataset):
    _BATCH_SIZE = 256

    def __init__(self, model: VAE, part: Part) -> None:
        super().__init__()
        self._model, self._part = model, part

    def __len__(self) -> int:
        return math.ceil(len(self._part.rows) / self._BATCH_SIZE)

    def __getitem__(self, index: int) -> tuple[np.ndarray]:
        rows = self._part.rows[index * self._BATCH_SIZE : (index + 1) * self._BATCH_SIZE]
        return (batching.read(self._part.data, rows, self._model.preprocessing),)
