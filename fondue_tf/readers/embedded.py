"""The datasets that need no file."""

import numpy as np

from fondue_tf.data.blocks import chunks
from fondue_tf.data.dataset import Dataset
from fondue_tf.readers.arrays import from_array

SPRITE_FACTORS = ("x", "y", "length", "width", "angle")
_SPRITE_RANGES = np.array([[11, 21], [11, 21], [6, 10], [2, 4.5], [0, np.pi / 2]])
_SPRITE_SIDE = 32


def digits() -> Dataset:
    """scikit-learn's 1,797 handwritten digits (Alpaydin and Kaynak): 8×8, from 0 to 16."""
    from sklearn.datasets import load_digits

    loaded = load_digits()
    return from_array(loaded.images.astype(np.uint8), "digits", loaded.target)


def sprites(count: int = 10_000) -> Dataset:
    """Ellipses on 32×32 pixels, made from five independent factors, which are the labels.

    The length always exceeds the width and the angle spans a quarter turn, so no two sets of
    factors draw the same image. The edges are soft, so each image is a smooth function of them.
    """
    low, high = _SPRITE_RANGES.T
    factors = np.random.default_rng(0).uniform(low, high, (count, len(SPRITE_FACTORS)))
    images = np.empty((count, _SPRITE_SIDE, _SPRITE_SIDE), np.uint8)
    pixels = np.arange(_SPRITE_SIDE, dtype=np.float32) + 0.5
    for part in chunks(count, _SPRITE_SIDE**2):
        x, y, length, width, angle = factors[part].astype(np.float32).T[:, :, None, None]
        across, down = pixels[None, :] - x, pixels[:, None] - y
        u = (across * np.cos(angle) + down * np.sin(angle)) / length
        v = (down * np.cos(angle) - across * np.sin(angle)) / width
        inside = (1 - np.sqrt(u * u + v * v)) * np.sqrt(length * width)  # roughly, in pixels
        images[part] = np.rint(255 * np.clip(0.5 + inside / 2, 0, 1))
    return from_array(images, "sprites", factors)
