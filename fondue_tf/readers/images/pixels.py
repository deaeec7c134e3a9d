"""Bringing images, as (height, width, channels) arrays, to one size and number of channels."""

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeAlias, TypeVar

import numpy as np
from PIL import Image

from fondue_tf import backend
from fondue_tf.errors import DataError

A = TypeVar("A")
B = TypeVar("B")
Size: TypeAlias = tuple[int, int]

SIDE = 64  # the papers' size, to which large images shrink
_LARGEST_KEPT = 128 * 128
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R 601, as in Pillow
_GROUP = 16


def default_size(sizes: Iterable[Size]) -> Size:
    """The commonest size if it is small. Else 64 on the longer side, or 64×64 if sizes differ."""
    counts = collections.Counter(sizes)
    height, width = counts.most_common(1)[0][0]
    if height * width <= _LARGEST_KEPT:
        return height, width
    return _fitted((height, width), (SIDE, SIDE)) if len(counts) == 1 else (SIDE, SIDE)


def conform(image: np.ndarray, size: Size, channels: int, *, stretch: bool = False) -> np.ndarray:
    """The image in its own type, scaled to fit `size` and padded with black, or stretched to it."""
    if image.shape == (*size, channels):
        return image
    values = _with_channels(image.astype(np.float32), channels)
    if values.shape[:2] != size:
        height, width = size if stretch else _fitted(values.shape[:2], size)
        top, left = (size[0] - height) // 2, (size[1] - width) // 2
        canvas = np.zeros((*size, channels), np.float32)
        for channel in range(channels):
            # Pillow's bilinear filter averages over the source when it shrinks, and never rings.
            plane = Image.fromarray(np.ascontiguousarray(values[..., channel]))
            resized = plane.resize((width, height), Image.Resampling.BILINEAR)
            canvas[top : top + height, left : left + width, channel] = np.asarray(resized)
        values = canvas
    return (values if image.dtype.kind == "f" else np.rint(values)).astype(image.dtype)


def _fitted(size: tuple[int, ...], box: Size) -> Size:
    factor = min(box[0] / size[0], box[1] / size[1])
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def _with_channels(values: np.ndarray, channels: int) -> np.ndarray:
    found = values.shape[-1]
    if found == channels:
        return values
    if found == 1:
        return values.repeat(channels, axis=-1)
    if found in (3, 4) and channels in (1, 3):
        return values[..., :3] if channels == 3 else (values[..., :3] @ _LUMA)[..., None]
    raise DataError(
        f"Images of {found} channels can't be turned into {channels}. Select them first."
    )


def in_parallel(function: Callable[[A], B], items: Iterable[A]) -> Iterator[B]:
    """`map` on every core, in order, holding only a few results at a time."""
    threads, stream = backend.cpu_count(), iter(items)
    with ThreadPoolExecutor(threads) as pool:
        pending: collections.deque = collections.deque()
        while group := list(itertools.islice(stream, _GROUP)):
            pending.append(pool.submit(lambda part: [function(item) for item in part], group))
            if len(pending) > 2 * threads:
                yield from pending.popleft().result()
        for future in pending:
            yield from future.result()
