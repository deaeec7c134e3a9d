"""From a source to a `Dataset`."""

import dataclasses
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fondue_tf.datasets import arrays, embedded
from fondue_tf.datasets.dataset import Dataset
from fondue_tf.datasets.options import ReadOptions
from fondue_tf.errors import ConfigError, DataError, check_choice

FILE_READERS: dict[str, Callable[[Path, ReadOptions], Dataset]] = {
    ".npy": arrays.read_npy,
    ".npz": arrays.read_npz,
}
EMBEDDED: dict[str, Callable[[], Dataset]] = {
    "digits": embedded.digits,
    "sprites": embedded.sprites,
}


def load_data(
    source: Any, *, split: str | None = None, key: str | None = None, scale: str | None = None
) -> Dataset:
    """Read data, without preprocessing it or changing the source.

    Args:
        source: An array, a `Dataset`, the path of a `.npy` or `.npz` file, `digits` or `sprites`.
            A path that exists wins over a name.
        split: `train` or `test`, to use only that part of a source that has both.
        key: The array of an `.npz`. By default `x`, `x_train` or its only one.
        scale: `standard` or `none`, for a table's columns.

    >>> load_data("digits")
    <Dataset digits: 1,797 images of 8×8×1 (uint8)>
    """
    options = ReadOptions(split, key, scale)
    data = _choose_split(_read(source, options), split)
    if scale is None:
        return data
    if data.is_image and scale != "none":
        raise ConfigError("--scale=standard is for tables, and the data is images. Leave it out.")
    return dataclasses.replace(data, scale=scale)


def _read(source: Any, options: ReadOptions) -> Dataset:
    if not isinstance(source, str | os.PathLike):
        options.refuse("key", "data in memory")
        return source if isinstance(source, Dataset) else arrays.from_array(source)
    path = Path(source).expanduser()
    if not path.exists() and (name := str(source).lower()) in EMBEDDED:
        options.refuse("key", name)
        return EMBEDDED[name]()
    if not path.exists():
        raise DataError(
            f"There is no file {path}. Give the path of one, or an embedded set: "
            f"{', '.join(EMBEDDED)}."
        )
    reader = FILE_READERS.get(path.suffix.lower())
    if reader is None or path.is_dir():
        raise DataError(f"Can't read {path}. Give a file of kind {', '.join(FILE_READERS)}.")
    try:
        return reader(path, options)
    except OSError as error:
        raise DataError(f"Can't read {path}: {error.strerror or error}.") from error


def _choose_split(data: Dataset, split: str | None) -> Dataset:
    if split is None:
        return data
    check_choice(f"The split of {data.name}", split, ("train", "test") if data.test else ("train",))
    return data.test if data.test and split == "test" else dataclasses.replace(data, test=None)
