"""Decoding one image file, upright, opaque and at its full depth."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile
from PIL import Image, ImageOps, UnidentifiedImageError
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from fondue_tf.records import limits

SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".bmp", ".webp")
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP")  # Some of Pillow's others run programs.
_ORIENTATION = 0x0112
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_STORED_AS_SEEN = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)
_DEEP_MODES = {"I;16": "uint16", "I;16B": "uint16", "I": "float32", "F": "float32"}


class Header(NamedTuple):
    """An image file's header. `by_tifffile` marks a TIFF that needs no colour conversion."""

    size: tuple[int, int]
    channels: int
    dtype: str
    pages: int
    by_tifffile: bool = False


def read_header(path: Path) -> Header:
    """Look at a file without decoding its pixels."""
    with path.open("rb") as file:
        is_tiff = file.read(4) in _TIFF_STARTS
    if is_tiff and (header := _tiff_header(path)):
        return header
    try:
        with Image.open(path, formats=_FORMATS) as image:
            _check_size(image.size)
            grey = Image.getmodebase(image.mode) == "L" and image.mode != "P"
            # The base class's method reads only the header, where PNG's decodes the whole file.
            turned = not is_tiff and Image.Image.getexif(image).get(_ORIENTATION) in (5, 6, 7, 8)
            size = image.size if turned else image.size[::-1]
            dtype = _DEEP_MODES.get(image.mode, "uint8")
            return Header(size, 1 if grey else 3, dtype, getattr(image, "n_frames", 1))
    except UnidentifiedImageError:
        raise ValueError("not an image") from None


def _tiff_header(path: Path) -> Header | None:
    """Describe a TIFF, or return None if Pillow must convert it: palette, CMYK or under 8 bits."""
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        if page.photometric not in _STORED_AS_SEEN or np.max(page.bitspersample) < 8:
            return None
        size = (page.imagelength, page.imagewidth)
        _check_size(size)
        planes = len(_channel_pages(file))
        channels = planes * (page.samplesperpixel - _has_alpha(page))
        if channels > limits.MAX_CHANNELS:
            raise ValueError(f"{channels} channels, and the limit is {limits.MAX_CHANNELS}")
        dtype = str(page.dtype) if str(page.dtype) in ("uint8", "uint16") else "float32"
        size = size[::-1] if page.tags.valueof(_ORIENTATION, 1) > 4 else size
        frames = sum(not getattr(each, "is_reduced", False) for each in file.pages) // planes
        return Header(size, channels, dtype, frames, by_tifffile=True)


def _channel_pages(file: tifffile.TiffFile) -> list[int]:
    """List the pages that are the channels of the first image, as ImageJ and OME store them."""
    series = file.series[0]
    axes = series.axes[: -len(file.pages.first.axes)]
    if "C" not in axes or len(file.pages) == 1:
        return [0]
    place = axes.index("C")
    step = math.prod(series.shape[place + 1 : len(axes)])
    return list(range(0, step * series.shape[place], step))


def decode(path: Path, header: Header, size: tuple[int, int]) -> np.ndarray:
    """Return a file's first image as (height, width, channels), with transparency as white."""
    pixels = _by_tifffile(path) if header.by_tifffile else _by_pillow(path, header, size)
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


def _by_tifffile(path: Path) -> np.ndarray:
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        planes = [file.pages[number].asarray() for number in _channel_pages(file)]
        pixels = np.dstack([np.moveaxis(p, 0, -1) if page.axes[0] == "S" else p for p in planes])
        orientation = page.tags.valueof(_ORIENTATION, 1)
    white = (
        1.0
        if pixels.dtype.kind == "f"
        else min(2**page.bitspersample - 1, np.iinfo(pixels.dtype).max)
    )
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        pixels[..., 0] = white - pixels[..., 0] if pixels.dtype.kind != "i" else ~pixels[..., 0]
    if _has_alpha(page):
        alpha = pixels[..., -1:] / white
        multiplied = page.extrasamples[-1] == EXTRASAMPLE.ASSOCALPHA
        shown = pixels[..., :-1] * (1 if multiplied else alpha) + white * (1 - alpha)
        pixels = shown if pixels.dtype.kind == "f" else np.rint(np.minimum(shown, white))
    pixels = pixels.swapaxes(0, 1) if orientation > 4 else pixels
    down, across = orientation in (3, 4, 7, 8), orientation in (2, 3, 6, 7)
    return pixels[:: -1 if down else 1, :: -1 if across else 1]


def _has_alpha(page: tifffile.TiffPage) -> bool:
    return bool(page.extrasamples) and page.extrasamples[-1] != EXTRASAMPLE.UNSPECIFIED


def _check_size(size: tuple[int, int]) -> None:
    if Image.MAX_IMAGE_PIXELS and math.prod(size) > Image.MAX_IMAGE_PIXELS:
        raise ValueError(f"{math.prod(size):,} pixels, and the limit is {Image.MAX_IMAGE_PIXELS:,}")
