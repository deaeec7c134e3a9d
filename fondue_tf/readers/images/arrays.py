"""`shape`, `image_size` and `channels`, for data that is an array already."""

import dataclasses
import math

import numpy as np

from fondue_tf.data.blocks import check_finite
from fondue_tf.data.dataset import Dataset
from fondue_tf.data.memory import check_memory
from fondue_tf.data.options import ReadOptions
from fondue_tf.errors import ConfigError
from fondue_tf.readers.arrays import as_images
from fondue_tf.readers.images import pixels


def reshape(data: Dataset, options: ReadOptions) -> Dataset:
    """Fold flat rows into images, then resize them and convert their channels."""
    if options.shape:
        data = _fold(data, options.shape)
    if not data.is_image:
        raise ConfigError(
            f"--image_size and --channels are for images, and {data.name} is a table. If its rows "
            "are images, say how large, as in --shape=28,28."
        )
    inputs, notes = data.inputs, data.notes
    size, channels = options.image_size or inputs.shape[1:3], options.channels or inputs.shape[3]
    if inputs.shape[1:] != (*size, channels):
        notes += (f"converted from {'×'.join(map(str, inputs.shape[1:]))}",)
        # Whole numbers in a narrow range, such as 0 and 1, would lose what resizing averages.
        coarse = inputs.dtype.kind != "f" and inputs.max() < 128
        dtype = np.float32 if coarse or inputs.dtype == np.float16 else inputs.dtype
        check_memory(len(inputs) * math.prod(size) * channels * np.dtype(dtype).itemsize, data.name)
        resized = pixels.in_parallel(
            lambda x: pixels.conform(x.astype(dtype), size, channels), inputs
        )
        inputs = np.fromiter(resized, np.dtype((dtype, (*size, channels))), len(inputs))
    test = data.test and reshape(data.test, options)
    return dataclasses.replace(data, inputs=inputs, test=test, notes=notes)


def _fold(data: Dataset, shape: tuple[int, ...]) -> Dataset:
    width = math.prod(data.inputs.shape[1:])
    if data.is_image or data.categories or width != math.prod(shape):
        raise ConfigError(
            f"--shape={','.join(map(str, shape))} needs flat rows of {math.prod(shape):,} numbers, "
            f"and the rows of {data.name} have shape {data.inputs.shape[1:]}. Correct it, or leave "
            "out columns such as labels with --exclude."
        )
    check_finite(
        data.inputs, "Images can't have missing values; --missing=drop leaves those rows out."
    )
    inputs = as_images(data.inputs[:].reshape(len(data), *shape))
    return dataclasses.replace(data, inputs=inputs, columns=None)
