"""The common scale of images of 8 and of 16 bits."""

import numpy as np

_WHITE_RATIO = np.uint16(65535 // 255)


def as_16_bits(images: np.ndarray) -> np.ndarray:
    """Scale 8-bit pixels up, so that white stays white. Any others are returned as they are."""
    return images * _WHITE_RATIO if images.dtype == np.uint8 else images
