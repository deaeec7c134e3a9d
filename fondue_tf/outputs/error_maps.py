"""Some images, each beside its redrawing and a map of their difference, as one PNG."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

_ACROSS = 4
_SMALLEST_TILE = 84  # pixels, so that a caption fits; smaller images are enlarged by a whole factor
_CAPTION = 16  # pixels of height
_MARGIN = 8
# The smallest error that is drawn at full brightness, so that small errors don't look large.
_LEAST_BRIGHTEST = 0.1


def write_error_maps(
    originals: np.ndarray, redrawn: np.ndarray, captions: Sequence[str], path: Path
) -> None:
    """Draw (n, height, width, channels) images in [0, 1]. All the maps have one scale."""
    errors = np.abs(originals - redrawn).max(axis=3, keepdims=True)
    errors /= max(errors.max(), _LEAST_BRIGHTEST)
    heat = 3 * errors - np.arange(3)  # from black, through red and yellow, to white
    strips = np.concatenate([_in_colour(originals), _in_colour(redrawn), heat], axis=2)
    zoom = math.ceil(_SMALLEST_TILE / max(originals.shape[1:3]))
    strips = np.rint(255 * np.clip(strips, 0, 1)).astype(np.uint8).repeat(zoom, 1).repeat(zoom, 2)
    height = _CAPTION + strips.shape[1] + _MARGIN
    width = strips.shape[2] + _MARGIN
    size = (width * min(len(strips), _ACROSS), height * math.ceil(len(strips) / _ACROSS))
    page = Image.new("RGB", size, "white")
    pen = ImageDraw.Draw(page)
    for number, (strip, caption) in enumerate(zip(strips, captions, strict=True)):
        line, place = divmod(number, _ACROSS)
        page.paste(Image.fromarray(strip), (place * width, line * height + _CAPTION))
        text = _shortened(pen, caption, strip.shape[1])
        pen.text((place * width, line * height + 2), text, "black")
    page.save(path, "PNG")


def _in_colour(images: np.ndarray) -> np.ndarray:
    """Return three channels. Any that aren't colours go side by side, in grey."""
    if images.shape[3] == 3:
        return images
    return np.concatenate(np.split(images, images.shape[3], axis=3), axis=2).repeat(3, axis=3)


def _shortened(pen: ImageDraw.ImageDraw, caption: str, width: int) -> str:
    """Shorten a caption to `width` pixels by cutting its middle, and escape any non-ASCII."""
    whole = " ".join(caption.encode("ascii", "backslashreplace").decode().splitlines())
    text = whole
    kept = len(whole) // 2
    while kept > 1 and pen.textlength(text) > width:
        kept -= 1
        text = f"{whole[:kept]}...{whole[-kept:]}"
    return text
