"""The preprocessing of images."""

import math
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from fondue_tf.datasets.blocks import blocks
from fondue_tf.datasets.dataset import Dataset, Part, check_datum_shape
from fondue_tf.datasets.options import ReadOptions
from fondue_tf.datasets.preprocessing.base import Schema, check_varies
from fondue_tf.errors import DataError, warn

_CHECKED_IMAGES = 256
_OTHER_UNITS = 10  # times the training range, or this fraction of it


@dataclass(frozen=True)
class ImageScaling(Schema):
    """Maps intensities from [low, high] to [0, 1], clipping any beyond.

    Attributes:
        background: The median intensity, after mapping.
    """

    kind = "image"
    is_image = True

    shape: tuple[int, ...]
    low: float
    high: float
    background: float = 0.0

    @classmethod
    def fit(cls, part: Part) -> "ImageScaling":
        ranges = np.array([(b.min(), b.max()) for b in blocks(part.data.inputs, part.rows)], float)
        least, most = ranges.min(), ranges.max()
        check_varies(least < most, part)
        # Keep the customary ranges, so that new images a little brighter are not clipped.
        customary = [top for top in (1, 255, 65535) if least >= 0 and top / 2 <= most <= top]
        high = customary[0] if customary else most
        low, some = min(least, 0), part.rows[:: math.ceil(len(part.rows) / _CHECKED_IMAGES)]
        background = (float(np.median(part.data.inputs[some])) - low) / (high - low)
        return cls(part.data.inputs.shape[1:], float(low), float(high), float(background))

    def read_options(self, source: Any, **options: Any) -> ReadOptions:
        # Files are brought to the size of the training images. An array of another shape is more
        # likely a mistake.
        size, channels = self.shape[:2], self.shape[2]
        if isinstance(source, str | os.PathLike):
            options = {
                "image_size": size,
                "channels": channels if channels in (1, 3) else None,
            } | options
        return ReadOptions(**options)

    def load(self, source: Any, **options: Any) -> Dataset:
        data = super().load(source, **options)
        self._check_range(data)
        check_datum_shape(data.inputs.shape[1:], self.shape)
        return data

    @property
    def output_shape(self) -> tuple[int, ...]:
        return self.shape

    def apply(self, batch: np.ndarray) -> np.ndarray:
        if batch.dtype == np.uint8 and self.low == 0 and self.high == 255:
            return batch
        if batch.dtype == np.uint8 and self.low == 0 and self.high == 1:
            return np.minimum(batch, 1) * np.uint8(255)
        scaled = (batch.astype(np.result_type(batch, np.float32)) - self.low) / self._span
        return np.clip(scaled, 0, 1, out=scaled).astype(np.float32, copy=False)

    def undo(self, batch: np.ndarray) -> np.ndarray:
        return batch * self._span + self.low

    def describe(self) -> str:
        return f"intensities from {self.low:g} to {self.high:g} mapped to [0, 1]"

    def _check_range(self, data: Dataset) -> None:
        """Refuse images in other units, which would be clipped to white or squeezed to black."""
        if not data.is_image:
            return
        brightest = float(data.inputs[:: math.ceil(len(data) / _CHECKED_IMAGES)].max())
        reach = (brightest - self.low) / self._span
        found = (
            f"The model was trained on intensities from {self.low:g} to {self.high:g}, and those "
            f"of {data.name} reach {brightest:g}."
        )
        if reach > _OTHER_UNITS:
            raise DataError(f"{found} Bring them to the training range.")
        if 0 < reach < 1 / _OTHER_UNITS:
            warn(f"{found} If they are in other units, bring them to the training range.")

    @property
    def _span(self) -> float:
        return self.high - self.low
