"""Puts training data on the device: all at once if it fits, and otherwise as it is needed."""

import functools
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from keras import ops

from fondue_tf import backend
from fondue_tf.datasets.dataset import Part
from fondue_tf.datasets.preprocessing import Batch, Preprocessing
from fondue_tf.models import inference

# The most preprocessed data that stays on the device, in bytes.
CPU_SHARE = 2**28
GPU_SHARE = 2**32


class Feed:
    """Some rows, ready for the loop. A row is named by its position among them.

    Attributes:
        row_bytes: The size of one preprocessed row.
        is_resident: Whether all of them are kept on the device.
    """

    def __init__(self, part: Part, preprocessing: Preprocessing | None) -> None:
        self.part, self._preprocessing = part, preprocessing
        self._example = self._read(np.arange(1))
        self.row_bytes = sum(array.nbytes for array in self._example if array is not None)
        share = GPU_SHARE if backend.gpu_names() else CPU_SHARE
        self.is_resident = self.row_bytes * len(self) <= share

    def __len__(self) -> int:
        return len(self.part.rows)

    def take(self, positions: np.ndarray) -> tuple[Batch, np.ndarray]:
        """Return tensors that hold the rows at some positions, and where in them each row is."""
        if self.is_resident:
            return self._whole, positions
        batch = self._read(positions.ravel()).map(ops.convert_to_tensor)
        return batch, np.arange(positions.size).reshape(positions.shape)

    def prefetch(self, calls: Iterator[np.ndarray]) -> Generator[tuple[Batch, np.ndarray]]:
        """Do as `take` does for each array, reading the next while the model trains on this one."""
        if self.is_resident:
            yield from map(self.take, calls)
            return
        taken = map(self.take, calls)
        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(next, taken, None)
            while (ready := coming.result()) is not None:
                coming = reader.submit(next, taken, None)
                yield ready

    @functools.cached_property
    def _whole(self) -> Batch:
        whole = self._example.map(lambda row: np.empty((len(self), *row.shape[1:]), row.dtype))
        for span in inference.spans(len(self), self._example.inputs.size):
            for array, block in zip(whole, self._read(span), strict=True):
                if array is not None:
                    array[span] = block
        return whole.map(ops.convert_to_tensor)

    def _read(self, positions: np.ndarray | slice) -> Batch:
        return inference.read(Part(self.part.data, self.part.rows[positions]), self._preprocessing)
