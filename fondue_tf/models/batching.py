"""Feeding a model outside training, in bounded memory."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from keras import ops

from fondue_tf.backend import Tensor
from fondue_tf.datasets import Dataset, load_data
from fondue_tf.datasets.blocks import chunks
from fondue_tf.datasets.dataset import Part
from fondue_tf.datasets.preprocessing import Preprocessing
from fondue_tf.errors import DataError

_BATCH_VALUES = 2**20
_NARROWEST = 256  # a table's hidden layers are wider than its rows


def spans(count: int, shape: tuple[int, ...]) -> Iterator[slice]:
    """Batches large enough that running them eagerly beats compiling first."""
    return chunks(count, max(math.prod(shape), _NARROWEST), _BATCH_VALUES)


def batches(
    data: Any, shape: tuple[int, ...], preprocessing: Preprocessing | None
) -> Iterator[Tensor]:
    """Preprocessed batches of a `Part`, or of anything that `load_data` reads."""
    part = data if isinstance(data, Part) else load_data(data).whole()
    check_shape(part.data.inputs.shape[1:], shape)
    for span in spans(len(part.rows), shape):
        yield ops.convert_to_tensor(read(part.data, part.rows[span], preprocessing))


def read(data: Dataset, rows: np.ndarray, preprocessing: Preprocessing | None) -> np.ndarray:
    """One preprocessed batch."""
    batch = np.asarray(data.inputs[rows])
    return preprocessing.apply(batch) if preprocessing else batch


def check_shape(found: tuple[int, ...], expected: tuple[int, ...]) -> None:
    """Refuse data of another shape than a model's. One channel may go without its axis."""
    if expected not in (found, (*found, 1)):
        raise DataError(
            f"The model takes data of shape {expected}, and each row given has shape {found}. "
            "Give a batch of such rows, or make a model for this shape."
        )
