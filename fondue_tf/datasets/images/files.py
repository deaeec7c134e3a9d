"""Decoding one image file, upright, opaque and at its full depth."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile
from PIL import Image, ImageOps, UnidentifiedImageError

from fondue_tf.records import limits

SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".bmp", ".webp")
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP")  # Some of Pillow's others run programs.
_ORIENTATION, _BITS = 0x0112, 0x0102
_DEEP_MODES = {
    "I;16": "uint16",
    "I;16L": "uint16",
    "I;16B": "uint16",
    "I": "float32",
    "F": "float32",
}


class Header(NamedTuple):
    """What a file says of itself. `by_tifffile` marks the TIFFs that Pillow can't read whole."""

    size: tuple[int, int]
    channels: int
    dtype: str
    pages: int
    by_tifffile: bool = False


def read_header(path: Path) -> Header:
    """Look at a file without decoding its pixels."""
    try:
        with Image.open(path, formats=_FORMATS) as image:
            _check_size(image.size)
            grey = Image.getmodebase(image.mode) == "L" and image.mode != "P"
            # The base class's method reads only the header, where PNG's decodes the whole file.
            tags = Image.Image.getexif(image)
            if grey or image.format != "TIFF" or np.max(tags.get(_BITS, 8)) <= 8:
                turned = image.format != "TIFF" and tags.get(_ORIENTATION) in (5, 6, 7, 8)
                size = image.size if turned else image.size[::-1]
                dtype = _DEEP_MODES.get(image.mode, "uint8")
                return Header(size, 1 if grey else 3, dtype, getattr(image, "n_frames", 1))
    except UnidentifiedImageError:
        if path.suffix.lower() not in (".tif", ".tiff"):
            raise ValueError("not an image") from None
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        size = (page.imagelength, page.imagewidth)
        _check_size(size)
        channels = page.samplesperpixel - _has_alpha(page)
        if channels > limits.MAX_CHANNELS:
            raise ValueError(f"{channels} channels, and the limit is {limits.MAX_CHANNELS}")
        dtype = str(page.dtype) if str(page.dtype) in ("uint8", "uint16") else "float32"
        return Header(size, channels, dtype, len(file.pages), by_tifffile=True)


def decode(path: Path, header: Header, size: tuple[int, int]) -> np.ndarray:
    """The first image of a file, as (height, width, channels), with transparency shown as white."""
    pixels = _by_tifffile(path, header) if header.by_tifffile else _by_pillow(path, header, size)
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise ValueError("it contains NaN or infinity")
    return pixels.astype(header.dtype, copy=False).reshape(*pixels.shape[:2], -1)


def _by_pillow(path: Path, header: Header, size: tuple[int, int]) -> np.ndarray:
    with Image.open(path, formats=_FORMATS) as opened:
        opened.draft(None, (4 * max(size),) * 2)  # A JPEG decodes faster at a fraction of its size.
        image = ImageOps.exif_transpose(opened)
    if header.dtype != "uint8":  # Pillow's conversions would clip at 255.
        return np.asarray(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert("L" if header.channels == 1 else "RGB"))


def _by_tifffile(path: Path, header: Header) -> np.ndarray:
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        pixels = page.asarray()
        if page.axes.startswith("S"):
            pixels = np.moveaxis(pixels, 0, -1)
        if not _has_alpha(page):
            return pixels
    white = 1.0 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
    alpha = pixels[..., -1:] / white
    return pixels[..., :-1] * alpha + white * (1 - alpha)


def _has_alpha(page: tifffile.TiffPage) -> bool:
    return bool(page.extrasamples) and page.extrasamples[-1] != tifffile.EXTRASAMPLE.UNSPECIFIED


def _check_size(size: tuple[int, int]) -> None:
    if Image.MAX_IMAGE_PIXELS and math.prod(size) > Image.MAX_IMAGE_PIXELS:
        raise ValueError(f"{math.prod(size):,} pixels, and the limit is {Image.MAX_IMAGE_PIXELS:,}")
