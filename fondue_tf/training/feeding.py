"""Puts training data on the device: all at once if it fits, and otherwise as it is needed."""

import functools
import hashlib
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from keras import ops

from fondue_tf import backend
from fondue_tf.data.dataset import Part
from fondue_tf.models import VAE, inference
from fondue_tf.models.signature import is_ours
from fondue_tf.preprocessing import Batch, Schema
from fondue_tf.records.seeds import generator

# The most bytes of preprocessed data that are kept in memory on a CPU. Larger data is streamed.
CPU_SHARE = 2**28
# The same limit on a GPU, as a share of the card's memory.
GPU_SHARE = 0.25

_MASKS = 1_021
_MOST_HIDDEN = 0.5
# The number of images that are hashed again, to notice an array that was changed in place.
_SPOT_CHECKS = 64

# The images that a run last put on the GPU. A sweep trains many models on the same ones.
_uploaded: dict[str, Batch] = {}


class Feed:
    """Some rows, ready for the loop. A row is named by its position among them.

    Attributes:
        part: The rows.
        row_bytes: The size of one preprocessed row.
        is_resident: Whether all of them are kept on the device.
    """

    def __init__(
        self, part: Part, schema: Schema, hides: bool = False, shares: bool = False
    ) -> None:
        """Look at one row, to see whether all of them fit on the device.

        Args:
            hides: Whether to add a copy of each row with some cells hidden, if the model can mask
                them.
            shares: Whether to leave images on the GPU for the next feed of the same images. This
                needs the data's fingerprint, which takes seconds unless a run folder has already
                computed it.
        """
        self.part = part
        self._schema = schema
        self._shares = shares and schema.is_image and bool(backend.gpu_names())
        self._copies, self._masks = 1, np.empty((0, 0), bool)
        if hides and schema.maskable:
            rng, size = generator(0, "hidden cells"), (_MASKS, schema.maskable)
            self._copies = 2
            self._masks = rng.random(size, np.float32) < rng.uniform(0, _MOST_HIDDEN, (_MASKS, 1))
        self._example = self._read(np.arange(1))
        self.row_bytes = sum(array.nbytes for array in self._example if array is not None)
        self._share = GPU_SHARE * backend.gpu_memory() if backend.gpu_names() else CPU_SHARE
        self.is_resident = self.row_bytes * len(self) * self._copies <= self._share

    def __len__(self) -> int:
        return len(self.part.rows)

    def rows(self, positions: np.ndarray) -> Part:
        """Return the rows at some positions."""
        return Part(self.part.data, self.part.rows[positions])

    def batch_size(self, asked: int, rows: int) -> int:
        """Return the batch size to use.

        A tiny table repeats its rows to fill a batch, so that it can share a compiled program.
        """
        return min(asked, max(rows, 128) if self._schema.kinds else rows)

    def store_projections(self, model: VAE) -> None:
        """Store each row's random projection if there is room, to save a QR at every step."""
        covariance: Any = model.covariance
        fits = (self.row_bytes + 4 * covariance.values_per_datum) * len(self) <= self._share
        if hasattr(covariance, "projection") and is_ours(model) and fits:
            stored = np.zeros((len(self._whole.inputs), model.latent_dim, covariance.n), np.float32)
            for span, batch in inference.batches(model, self.part):
                stored[span] = ops.convert_to_numpy(covariance.projection(batch.inputs))
            self._whole = self._whole._replace(projections=ops.convert_to_tensor(stored))

    def release(self) -> bool:
        """Stream the rows from now on. Return whether that frees any of the device's memory."""
        was_resident, self.is_resident = self.is_resident, False
        vars(self).pop("_whole", None)
        had_shared = bool(_uploaded)
        _uploaded.clear()
        return was_resident or had_shared

    def with_hidden(self, positions: np.ndarray) -> np.ndarray:
        """Replace every fourth row by its copy with hidden cells, to train the encoder on gaps."""
        is_copy = np.arange(positions.shape[-1]) % 4 == 3
        return positions + len(self) * (self._copies - 1) * is_copy

    def take(self, positions: np.ndarray) -> tuple[Batch, np.ndarray]:
        """Return tensors that hold the rows at some positions, and where in them each row is."""
        if self.is_resident:
            return self._whole, positions
        batch = self._read(positions.ravel()).map(ops.convert_to_tensor)
        return batch, np.arange(positions.size).reshape(positions.shape)

    def prefetch(self, calls: Iterator[np.ndarray]) -> Generator[tuple[Batch, np.ndarray]]:
        """Yield `take` of each array of positions, reading the next while the model trains."""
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
        if not self._shares:
            return self._upload()
        key = self._contents()
        if key not in _uploaded:
            _uploaded.clear()  # Free the old images first, since the card may not hold both sets.
            _uploaded[key] = self._upload()
        return _uploaded[key]

    def _contents(self) -> str:
        """Return a hash of the data, the rows taken from it, and their preprocessing."""
        settings = [self.part.data.fingerprint, self._schema.to_config(), self._copies]
        digest = hashlib.sha256(repr(settings).encode())
        digest.update(self.part.rows.tobytes())
        spots = np.linspace(0, len(self) - 1, _SPOT_CHECKS).astype(int)
        digest.update(self._read(spots).inputs.tobytes())
        return digest.hexdigest()

    def _upload(self) -> Batch:
        count = len(self) * self._copies
        # Small tables are padded to a few lengths, so that they share compiled programs.
        length = (
            max(2 ** (count - 1).bit_length(), 512) if count * self.row_bytes < 2**23 else count
        )
        whole = self._example.map(lambda row: np.zeros((length, *row.shape[1:]), row.dtype))
        for span in inference.spans(count, self._example.inputs.size):
            for array, block in zip(whole, self._read(np.r_[span]), strict=True):
                if array is not None:
                    array[span] = block
        return whole.map(ops.convert_to_tensor)

    def _read(self, positions: np.ndarray) -> Batch:
        part = self.rows(positions % len(self))
        if self._copies == 1:
            return self._schema.batch(part)
        hidden = self._masks[positions % _MASKS] & (positions >= len(self))[:, None]
        return self._schema.batch(part, hidden)
