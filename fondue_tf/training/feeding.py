"""The streams of batches that Keras's `fit` reads."""

import itertools
import math
from collections.abc import Iterator

import keras
import numpy as np

from fondue_tf.datasets.dataset import Part
from fondue_tf.models import VAE, batching

CURVE_STEPS = 200  # steps averaged into a point of the training curve
_STRIDES = (50, 25, 10, 5, 1)  # each divides CURVE_STEPS
_STRIDE_VALUES = 2**23  # the most input values in one call, which also bounds its time


def stride(model: VAE, batch_size: int) -> int:
    """How many steps to run in one call."""
    if not model.jit_compile:  # Such steps are slow, and gain nothing from being grouped.
        return 1
    values = batch_size * math.prod(model.datum_shape)
    return next(count for count in _STRIDES if count * values <= _STRIDE_VALUES or count == 1)


def stacks(batches: Iterator[np.ndarray], count: int) -> Iterator[tuple]:
    """The stream of `backend.looped_train_function`. Padding the last stack saves a compilation."""
    while group := list(itertools.islice(batches, count)):
        padding = [group[-1]] * (count - len(group))
        yield ((np.stack(group + padding), np.array([len(group)], np.int32)),)


class Validation(keras.utils.PyDataset):
    """Held-out rows, for a user's callbacks."""

    _BATCH_SIZE = 256

    def __init__(self, model: VAE, part: Part) -> None:
        super().__init__()
        self._model, self._part = model, part

    def __len__(self) -> int:
        return math.ceil(len(self._part.rows) / self._BATCH_SIZE)

    def __getitem__(self, index: int) -> tuple[np.ndarray]:
        rows = self._part.rows[index * self._BATCH_SIZE : (index + 1) * self._BATCH_SIZE]
        return (batching.read(self._part.data, rows, self._model.preprocessing),)
