"""The preprocessing of images."""

import dataclasses
import math
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from fondue_tf.data.blocks import blocks
from fondue_tf.data.dataset import Dataset, Part, check_datum_shape
from fondue_tf.data.depth import as_16_bits
from fondue_tf.data.options import ReadOptions
from fondue_tf.data.sampling import some
from fondue_tf.errors import DataError, warn
from fondue_tf.preprocessing.base import Schema, check_varies

_CHECKED_IMAGES = 256
_RANGE_IMAGES = 2_000
_WILD = 0.02  # The share of images that may exceed the range, as with a hot pixel or a glint.
# Images are in other units if they reach this many times the training range, or under its inverse.
_OTHER_UNITS = 10


@dataclass(frozen=True)
class ImageScaling(Schema):
    """Maps intensities from [low, high] to [0, 1], clipping any beyond.

    Attributes:
        background: The median intensity, after mapping.
        inverted: Whether `high` is mapped to 0, and `low` to 1.
        is_16_bit: Whether the training images had 16 bits. Images of 8 are then scaled up, as
            they are in a folder that holds both.
    """

    kind = "image"
    is_image = True

    shape: tuple[int, ...]
    low: float
    high: float
    background: float = 0.0
    inverted: bool = False
    is_16_bit: bool = False

    @classmethod
    def fit(cls, part: Part) -> "ImageScaling":
        """Take the range from 0 to the top of the images' type, as the papers do."""
        ranges = np.array([(b.min(), b.max()) for b in blocks(part.data.inputs, part.rows)], float)
        least, most = ranges.min(), ranges.max()
        check_varies(least < most, part)
        # Keep the customary ranges, so that new images a little brighter are not clipped.
        customary = [top for top in (1, 255, 65535) if least >= 0 and top / 2 <= most <= top]
        high = customary[0] if customary else most
        low, shown = min(least, 0), part.rows[:: math.ceil(len(part.rows) / _CHECKED_IMAGES)]
        background = (float(np.median(part.data.inputs[shown])) - low) / (high - low)
        return cls(
            part.data.inputs.shape[1:],
            float(low),
            float(high),
            float(background),
            is_16_bit=_uses_16_bits(part, high),
        )

    @staticmethod
    def stretching(part: Part) -> "ImageScaling":
        """Fit the range that the images actually fill, and invert them if they are mostly bright.

        A model then sees the same whatever their contrast, offset, polarity and bit depth.
        """
        inputs, rows = part.data.inputs, part.rows[some(len(part.rows), _RANGE_IMAGES)]
        first = inputs[rows[0]]  # Ignore pixels that never change, such as a border or a stamp.
        varies = np.any([(block != first).any(axis=0) for block in blocks(inputs, rows)], axis=0)
        if not varies.any():
            return ImageScaling.fit(part)
        values = (block[:, varies].astype(float) for block in blocks(inputs, rows))
        least, means, most = np.hstack([[v.min(1), v.mean(1), v.max(1)] for v in values])
        wild = int(_WILD * len(rows))
        low, high = np.sort(least)[wild], np.sort(most)[-1 - wild]
        # Use the full range if clipping would gain little contrast, or would leave no range at all.
        if high - low > (most.max() - least.min()) / 1.25 or high <= low:
            low, high = least.min(), most.max()
        is_bright = bool(means.mean() > low / 2 + high / 2)
        found = ImageScaling(
            inputs.shape[1:],
            float(low),
            float(high),
            inverted=is_bright,
            is_16_bit=_uses_16_bits(part, high),
        )
        shown = found.floats(inputs[rows[some(len(rows), _CHECKED_IMAGES)]])
        return dataclasses.replace(found, background=float(np.median(shown.clip(0, 1))))

    def read_options(self, source: Any, **options: Any) -> ReadOptions:
        # Files are brought to the size of the training images. An array of another shape is more
        # likely a mistake.
        size, channels = self.shape[:2], self.shape[2]
        if isinstance(source, str | os.PathLike):
            options = {
                "image_size": size,
                "channels": channels if channels in (1, 3) else None,
            } | options
        elif isinstance(source, np.ndarray) and source.shape[1:] in (size, (*size, 1)):
            options = {"channels": 1} | options  # This skips the check for (rows, times, sensors).
        return ReadOptions(**options)

    def align(self, data: Dataset) -> Dataset:
        self._check_range(data)
        check_datum_shape(data.inputs.shape[1:], self.shape)
        return data

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self.shape

    @property
    def output_shape(self) -> tuple[int, ...]:
        return self.shape

    def apply(self, batch: np.ndarray) -> np.ndarray:
        if batch.dtype == np.uint8 and self.low == 0 and self.high in (1, 255):
            full = batch if self.high == 255 else np.minimum(batch, 1) * np.uint8(255)
            return 255 - full if self.inverted else full
        scaled = self.floats(batch)
        return np.clip(scaled, 0, 1, out=scaled)

    def floats(self, images: np.ndarray) -> np.ndarray:
        """Map the intensities without clipping them, into a new float32 array."""
        images = self._in_training_depth(images)
        values = images.astype(np.result_type(images, np.float32))
        values -= self.high if self.inverted else self.low
        values /= -self._span if self.inverted else self._span
        return values.astype(np.float32, copy=False)

    def undo(self, batch: np.ndarray) -> np.ndarray:
        return (1 - batch if self.inverted else batch) * self._span + self.low

    def shown(self, images: np.ndarray) -> np.ndarray:
        values = self.floats(images).clip(0, 1)
        return 1 - values if self.inverted else values

    def describe(self) -> str:
        target = "[1, 0]" if self.inverted else "[0, 1]"
        return f"intensities from {self.low:g} to {self.high:g} mapped to {target}"

    def _in_training_depth(self, images: np.ndarray) -> np.ndarray:
        return as_16_bits(images) if self.is_16_bit else images

    def _check_range(self, data: Dataset) -> None:
        """Refuse images in other units, which would be clipped to white or squeezed to black."""
        if not data.is_image:
            return
        checked = data.inputs[:: math.ceil(len(data) / _CHECKED_IMAGES)]
        scaled = self._in_training_depth(checked)
        brightest = float(scaled.max())
        how = "" if scaled.dtype == checked.dtype else ", when scaled from 8 bits to 16"
        reach = (brightest - self.low) / self._span
        found = (
            f"The model was trained on intensities from {self.low:g} to {self.high:g}, and those "
            f"of {data.name} reach {brightest:g}{how}."
        )
        if reach > _OTHER_UNITS:
            raise DataError(f"{found} Bring them to the training range.")
        if 0 < reach < 1 / _OTHER_UNITS:
            warn(f"{found} If they are in other units, bring them to the training range.")

    @property
    def _span(self) -> float:
        return self.high - self.low


def _uses_16_bits(part: Part, high: float) -> bool:
    """Tell images of 16 bits from those of 8 that were only stored in a wider type."""
    return bool(part.data.inputs.dtype == np.uint16 and high > np.iinfo(np.uint8).max)
