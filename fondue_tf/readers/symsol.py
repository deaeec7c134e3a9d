"""`symsol_reduced`, the FONDUE authors' own copy of Symmetric Solids: PNGs named by their shape."""

import contextlib
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image

from fondue_tf.data.options import ReadOptions
from fondue_tf.errors import DataError
from fondue_tf.readers import cache
from fondue_tf.readers.images import pixels
from fondue_tf.readers.papers import SYMSOL_SHAPES, SYMSOL_URL

COUNT = 112_791
NOTE = "the authors' symsol_reduced"

_NAMES = ("symsol_reduced.zip", "symsol_reduced")
_SHAPE = re.compile(rf"(?<![A-Za-z])({'|'.join(SYMSOL_SHAPES)})(?![A-Za-z])")
_HIDDEN = re.compile(r"(^|/)(\.|__MACOSX/)")


def find(manual: Path) -> Path | None:
    """Return the zip or the folder, if it is in `manual` or is `manual` itself."""
    places = (*(manual / name for name in _NAMES), manual.resolve())
    return next((path for path in places if path.name in _NAMES and path.exists()), None)


def contents(path: Path, options: ReadOptions) -> cache.Contents:
    """Read the set, and refuse anything but the whole of it."""
    return cache.Contents({"train": _examples(path, options)}, (NOTE,))


def _examples(path: Path, options: ReadOptions) -> Iterator[cache.Example]:
    size = options.image_size or (pixels.SIDE, pixels.SIDE)
    try:
        with _opened(path) as (listed, open_file):
            pngs = (name for name in listed if name.endswith(".png") and not _HIDDEN.search(name))
            shapes = {name: found[-1] for name in sorted(pngs) if (found := _SHAPE.findall(name))}
            if len(shapes) != COUNT:
                raise ValueError(f"it has {len(shapes):,} PNGs named by shape, and not {COUNT:,}")
            for done, (name, shape) in enumerate(shapes.items()):
                options.progress.advance("Decoding", done, COUNT)
                with open_file(name) as file, Image.open(file, formats=["PNG"]) as image:
                    grey = np.asarray(image.convert("L"))[..., None]
                conformed = pixels.conform(grey, size, options.channels or 1)
                yield cache.Example(conformed, SYMSOL_SHAPES.index(shape))
    except (ValueError, OSError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"{path} isn't {NOTE}: {error}. Get it from {SYMSOL_URL}") from error


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[tuple[list[str], Callable[[str], IO[bytes]]]]:
    """Give the names of the files in a folder or a zip, and a function that opens one."""
    if path.is_dir():
        names = [file.relative_to(path).as_posix() for file in path.rglob("*")]
        yield names, lambda name: (path / name).open("rb")
    else:
        with zipfile.ZipFile(path) as archive:
            yield archive.namelist(), archive.open
