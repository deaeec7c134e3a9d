"""A folder of image files, flat or nested. Subfolders are labels, and paths are ids."""

import hashlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import TypeVar

import numpy as np

from fondue_tf.data.dataset import Dataset
from fondue_tf.data.depth import as_16_bits
from fondue_tf.data.options import IMAGES, ReadOptions
from fondue_tf.errors import DataError, listing, warn
from fondue_tf.readers import cache
from fondue_tf.readers.images import files, pixels
from fondue_tf.records import limits

T = TypeVar("T")

_SYSTEM_FOLDERS = ("__macosx", "@eadir", "$recycle.bin", "system volume information", "__pycache__")
# Raise this to decode cached folders again, without invalidating TFDS's entries.
_READER_VERSION = 3
_SPLIT_NAMES = (("train", "training"), ("val", "valid", "validation", "dev"), ("test", "testing"))
_OTHER_IMAGES = (".gif", ".heic", ".heif", ".avif", ".dcm", ".svg", ".psd", ".ppm", ".pgm")


def read_folder(root: Path, options: ReadOptions) -> Dataset:
    """Decode the images under a folder into the cache, unless they are there and unchanged."""
    options.allow("an image folder", *IMAGES)
    names = list_images(root)
    if not names:
        raise DataError(
            f"There are no images under {root} ({', '.join(files.SUFFIXES)}). Give a folder of "
            "images, the folder that holds Cell Ranger's matrix.mtx, or the path of one data file."
        )
    stamp = hashlib.sha256()
    for name in names:
        path = root / name
        about = path.stat() if path.exists() else path.lstat()
        stamp.update(os.fsencode(f"{name}\0{about.st_size}\0{about.st_mtime_ns}\0"))
    identity = [str(root.resolve()), stamp.hexdigest(), _READER_VERSION]
    return cache.cached(
        root.resolve().name, identity, options, lambda: decode(root, names, options)
    )


def list_images(root: Path) -> list[str]:
    """The relative paths of the image files, sorted, without hidden files and system folders."""
    names: list[str] = []
    others: list[str] = []
    seen = set()

    def unreadable(error: OSError) -> None:
        warn(f"Skipped the folder {error.filename}: {error.strerror}.")

    for folder, subfolders, entries in os.walk(root, onerror=unreadable, followlinks=True):
        here = Path(folder)
        if here.resolve() in seen:  # A symbolic link to a folder already visited.
            subfolders.clear()
            continue
        seen.add(here.resolve())
        subfolders[:] = sorted(
            s for s in subfolders if s[0] != "." and s.lower() not in _SYSTEM_FOLDERS
        )
        prefix = "" if here == root else f"{here.relative_to(root).as_posix()}/"
        visible = [prefix + entry for entry in entries if entry[0] != "."]
        names += [name for name in visible if name.lower().endswith(files.SUFFIXES)]
        others += [name for name in visible if name.lower().endswith(_OTHER_IMAGES)]
        limits.check_limit(len(names), limits.MAX_FILES, "image files", "Use a part of them.")
    if others:
        warn(f"Skipped images of kinds that aren't read: {listing(sorted(others))}. Save as PNG.")
    return sorted(names)


def decode(root: Path, names: list[str], options: ReadOptions) -> cache.Contents:
    """The images at one size, depth and number of channels. Bad files are named and skipped."""
    headers = dict(_each(names, lambda name: files.read_header(root / name), "Looking", options))
    if not headers:
        raise DataError(f"None of the {len(names):,} image files under {root} can be read.")
    sizes = [header.size for header in headers.values()]
    size = options.image_size or pixels.default_size(sizes)
    channels = options.channels or max(header.channels for header in headers.values())
    depths = {header.dtype for header in headers.values()}
    dtype = np.result_type(*depths)
    if len(depths) > 1 and "float32" in depths:
        raise DataError(
            f"The images under {root} differ in depth ({', '.join(sorted(depths))}), so their "
            "intensities have no common scale. Save them all in one depth."
        )
    if len(depths) > 1:
        warn("The images differ in depth. Those of 8 bits were scaled up to 16.")
    if stacks := [name for name, header in headers.items() if header.pages > 1]:
        warn(f"Only the first of several frames was read from {listing(stacks)}.")

    def read(name: str) -> np.ndarray:
        image = files.decode(root / name, headers[name], size)
        # It is resized in its own depth, so that its pixels don't depend on the other files.
        image = pixels.conform(image, size, channels)
        return as_16_bits(image) if dtype == np.uint16 else image

    def examples(tops: list[str]) -> Iterator[cache.Example]:
        inside = ((n, n[len(top) :]) for top in tops for n in headers if n.startswith(top))
        labels = {name: str(PurePosixPath(rest).parent) for name, rest in inside}
        labelled = set(labels.values()) != {"."}
        for name, image in _each(list(labels), read, "Decoding", options):
            yield cache.Example(image, labels[name] if labelled else None, name)

    splits = {split: examples(tops) for split, tops in _splits(list(headers)).items()}
    resized = sum(each != size for each in sizes)
    return cache.Contents(splits, (f"{resized:,} resized (see --image_size)",) if resized else ())


def _splits(names: list[str]) -> dict[str, list[str]]:
    """Return the top folders of each split. Unless all are named as splits, they are labels."""
    tops = sorted({name.partition("/")[0] for name in names})
    train, validation, test = (
        [f"{top}/" for top in tops if top.lower() in words] for words in _SPLIT_NAMES
    )
    if not train or len(tops) == 1 or len(train + validation + test) < len(tops):
        return {"train": [""]}
    if test and validation:
        warn(f"The images in {validation[0]} are used for training, and {test[0]} is held out.")
        return {"train": train + validation, "test": test}
    return {"train": train, "test": test + validation}


def _each(
    names: list[str], function: Callable[[str], T], task: str, options: ReadOptions
) -> Iterator[tuple[str, T]]:
    """The result for each file that can be read, and one warning for those that can't."""

    def attempt(name: str) -> T | Exception:
        try:
            return function(name)
        except MemoryError:
            raise
        except Exception as error:  # Decoders raise errors of every kind on a damaged file.
            return error

    failed = []
    for done, (name, result) in enumerate(
        zip(names, pixels.in_parallel(attempt, names), strict=True)
    ):
        options.progress.advance(task, done, len(names))
        if isinstance(result, Exception):
            failed.append(f"{name} ({result})")
        else:
            yield name, result
    if failed:
        warn(f"Skipped {len(failed):,} of the files, which can't be read: {listing(failed, 20)}.")
