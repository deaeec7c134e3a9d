"""Feeding a model outside training, in bounded memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fondue_tf.datasets import Dataset, load_data
from fondue_tf.datasets.blocks import chunks
from fondue_tf.datasets.dataset import Part, check_datum_shape
from fondue_tf.datasets.preprocessing import Preprocessing

_BATCH_VALUES = 2**20
_NARROWEST = 256  # a table's hidden layers are wider than its rows


def spans(count: int, width: int) -> Iterator[slice]:
    """Batches of rows of `width` values, large enough that running eagerly beats compiling."""
    return chunks(count, max(width, _NARROWEST), _BATCH_VALUES)


def as_part(data: Any, shape: tuple[int, ...], preprocessing: Preprocessing | None) -> Part:
    """A `Part` as it is, or every row of anything that `load_data` reads."""
    if not isinstance(data, Part):
        data = (preprocessing.load(data) if preprocessing else load_data(data)).whole()
    check_datum_shape(data.data.input_shape, shape)
    return data


def read(data: Dataset, rows: np.ndarray, preprocessing: Preprocessing | None) -> np.ndarray:
    """One preprocessed batch."""
    batch = np.asarray(data.inputs[rows])
    return preprocessing.apply(batch) if preprocessing else batch
