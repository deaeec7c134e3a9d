"""Decoded images on the disk, written once and then mapped into memory.

An entry is a folder of raw pixels and an `index.json`. It is built under another name and then
renamed, so one that exists is whole.
"""

import contextlib
import hashlib
import json
import math
import os
import re
import shutil
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np

from fondue_tf.backend import locks
from fondue_tf.data.dataset import Dataset
from fondue_tf.data.options import ReadOptions
from fondue_tf.errors import DataError, ResourceError, RunWarning, collect_warnings, warn, writing

_VERSION = 1  # Raising it leaves old entries unused, and decodes again.
_INDEX = "index.json"
_PIXELS = ".bin"
_QUIET_WAIT = 2  # Seconds to wait for a lock before saying so.
_LONGEST_WAIT = 6 * 3600


class Example(NamedTuple):
    """An image, with its label and id if it has them."""

    image: np.ndarray
    label: Any = None
    id: str | None = None


class Contents(NamedTuple):
    """What to write: `train` and perhaps `test`, and a few words on what was done to them."""

    splits: Mapping[str, Iterable[Example]]
    notes: tuple[str, ...] = ()


def cached(
    name: str, identity: Any, options: ReadOptions, build: Callable[[], Contents]
) -> Dataset:
    """The entry for some images, built first if it must be. `identity` is what they depend on."""
    key = json.dumps([_VERSION, identity, options.image_size, options.channels])
    stem = re.sub(r"\W+", "-", name)[:40]
    entry = options.folder / "fondue" / f"{stem}-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    if data := _open(entry, name):
        return data
    with writing(entry, "another --data_dir"):
        entry.parent.mkdir(parents=True, exist_ok=True)
        # Lock by name, not by entry: TFDS has no lock of its own, and prepares every image size
        # from one folder.
        with _locked(entry.parent / f"{stem}.lock", name):
            if data := _open(entry, name):  # Another process built it while this one waited.
                return data
            partial = entry.with_suffix(".partial")
            for stale in (partial, entry):
                shutil.rmtree(stale, ignore_errors=True)
            partial.mkdir()
            try:
                _write(partial, name, build)
                partial.rename(entry)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return _read(entry, name, repeat_warnings=False)


@contextlib.contextmanager
def _locked(path: Path, name: str) -> Iterator[None]:
    """Hold a lock, saying so if that means waiting."""
    try:
        try:
            lock = locks.acquire(path, _QUIET_WAIT)
        except filelock.Timeout:
            # This isn't about the result, so it bypasses `warn`, which would record it there.
            waiting = f"Waiting for another process that is preparing {name}."
            warnings.warn(waiting, RunWarning, stacklevel=1)
            lock = locks.acquire(path, _LONGEST_WAIT)
    except filelock.Timeout:
        raise ResourceError(
            f"Another process has held {path} for {_LONGEST_WAIT // 3600} hours. End it, or give "
            "another --data_dir."
        ) from None
    try:
        yield
    finally:
        lock.release()


def entry_of(data: Dataset) -> Path | None:
    """The entry that holds a dataset's pixels, or None if they are in memory or the user's file."""
    mapped = getattr(data.inputs, "filename", None)
    return Path(mapped).parent if mapped and Path(mapped).suffix == _PIXELS else None


def _write(folder: Path, name: str, build: Callable[[], Contents]) -> None:
    with collect_warnings() as messages:
        contents = build()
        splits = {
            split: _write_split(folder / f"{split}{_PIXELS}", name, examples)
            for split, examples in contents.splits.items()
        }
    with (folder / _INDEX).open("w", encoding="utf-8") as file:
        json.dump({"splits": splits, "notes": contents.notes, "warnings": messages}, file)


def _write_split(path: Path, name: str, examples: Iterable[Example]) -> dict[str, Any]:
    labels, ids = [], []
    with path.open("wb") as file:
        for image, label, id_ in examples:
            file.write(image.tobytes())
            labels.append(label)
            ids.append(id_)
        file.flush()
        os.fsync(file.fileno())
    if not labels:
        raise DataError(f"{name} has no image that can be read in its {path.stem} part.")
    if labels[0] is not None:
        np.save(path.with_suffix(".npy"), np.array(labels), allow_pickle=False)
    return {
        "shape": (len(labels), *image.shape),
        "dtype": image.dtype.str,
        "labels": labels[0] is not None,
        "ids": None if ids[0] is None else ids,
    }


def _open(entry: Path, name: str) -> Dataset | None:
    """The entry, or None if it is absent or something has damaged it since."""
    try:
        return _read(entry, name)
    except (OSError, ValueError, KeyError, EOFError):
        return None


def _read(entry: Path, name: str, repeat_warnings: bool = True) -> Dataset:
    index = json.loads((entry / _INDEX).read_bytes())

    def read(split: str, test: Dataset | None = None) -> Dataset:
        about, path = index["splits"][split], entry / f"{split}{_PIXELS}"
        shape, dtype = tuple(about["shape"]), np.dtype(about["dtype"])
        if path.stat().st_size != math.prod(shape) * dtype.itemsize:
            raise ValueError(f"{path} has the wrong size")
        labels = np.load(path.with_suffix(".npy"), allow_pickle=False) if about["labels"] else None
        ids = np.array(about["ids"], object) if about["ids"] else np.arange(shape[0])
        inputs = np.memmap(path, dtype, "r", shape=shape)
        return Dataset(inputs, labels, ids, name, test, notes=tuple(index["notes"]))

    data = read("train", read("test") if "test" in index["splits"] else None)
    for message in index["warnings"] if repeat_warnings else ():
        warn(message)
    return data
