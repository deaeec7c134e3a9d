"""The streams of batches that Keras's `fit` reads."""

import itertools
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from fondue_tf.models import VAE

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
        yield np.stack(group + padding), np.array([len(group)], np.int32)


def ahead(stream: Iterator[tuple]) -> Iterator[tuple]:
    """The same stream, whose next element is read while the model trains on this one."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, stream, None)
        while (element := coming.result()) is not None:
            coming = reader.submit(next, stream, None)
            yield element
