"""Feeding a model outside training, in bounded memory."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from keras import ops

from fondue_tf.backend import Tensor
from fondue_tf.datasets import Dataset, load_data
from fondue_tf.datasets.blocks import chunks
from fondue_tf.datasets.dataset import Part, check_datum_shape
from fondue_tf.datasets.preprocessing import Preprocessing

_BATCH_VALUES = 2**20
_NARROWEST = 256  # a table's hidden layers are wider than its rows


def spans(count: int, shape: tuple[int, ...]) -> Iterator[slice]:
    """Batches large enough that running them eagerly beats compiling first."""
    return chunks(count, max(math.prod(shape), _NARROWEST), _BATCH_VALUES)


def batches(
    data: Any, shape: tuple[int, ...], preprocessing: Preprocessing | None
) -> Iterator[Tensor]:
    """Preprocessed batches of a `Part`, or of anything that `load_data` reads."""
    if isinstance(data, Part):
        part = data
    else:
        part = (preprocessing.load(data) if preprocessing else load_data(data)).whole()
    check_datum_shape(part.data.input_shape, shape)
    for span in spans(len(part.rows), shape):
        yield ops.convert_to_tensor(read(part.data, part.rows[span], preprocessing))


def read(data: Dataset, rows: np.ndarray, preprocessing: Preprocessing | None) -> np.ndarray:
    """One preprocessed batch."""
    batch = np.asarray(data.inputs[rows])
    return preprocessing.apply(batch) if preprocessing else batch
