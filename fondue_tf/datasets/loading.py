"""From a source to a `Dataset`."""

import dataclasses
import os
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from fondue_tf.datasets import arrays, embedded
from fondue_tf.datasets.dataset import Dataset
from fondue_tf.datasets.options import COLUMNS, IMAGES, ReadOptions
from fondue_tf.datasets.papers import RECIPES
from fondue_tf.errors import ConfigError, DataError, check_choice
from fondue_tf.records.progress import Progress

# Readers are named, not imported, so that a command loads only the libraries of its own source.
ARRAY_READERS = {".npy": "arrays:read_npy", ".npz": "arrays:read_npz"}
TABLE_READERS = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".tab", ".dat"), "tables.text:read_text"),
    **dict.fromkeys((".xlsx", ".xlsm"), "tables.workbook:read_workbook"),
    **dict.fromkeys((".parquet", ".pq"), "tables.frames:read_parquet"),
}
EMBEDDED: dict[str, Callable[[], Dataset]] = {
    "digits": embedded.digits,
    "sprites": embedded.sprites,
}


def load_data(
    source: Any,
    *,
    split: str | None = None,
    key: str | None = None,
    scale: str | None = None,
    data_dir: str | os.PathLike | None = None,
    manual_dir: str | os.PathLike | None = None,
    image_size: int | Sequence[int] | None = None,
    channels: int | None = None,
    shape: Sequence[int] | None = None,
    columns: Sequence[str | int] | None = None,
    exclude: Sequence[str | int] | None = None,
    id_column: str | None = None,
    missing: str | None = None,
    na_values: Sequence[str | float] | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
    progress: Progress | None = None,
    include: Sequence[str | int] | None = None,
    kinds: Mapping[str | int, str] | str | None = None,
    covariates: Sequence[str | int] | None = None,
) -> Dataset:
    """Read data, without fitting anything to it or changing the source.

    Args:
        source: An array, sparse matrix, DataFrame or `Dataset`; the path of an array, a table or
            a folder of images; `digits` or `sprites`; a paper's dataset by name; or `tfds:NAME`.
            A path that exists wins over a name.
        split: `train` or `test`, to use only that part of a source that has both.
        key: The array of an `.npz`. By default `x`, `x_train` or its only one.
        scale: `standard` or `none`, for a table's columns.
        data_dir: Where decoded images are kept. By default `$TFDS_DATA_DIR` or `data/prepared`.
        manual_dir: A folder with the raw files of a TFDS dataset, in place of a download.
        image_size: A side, or (height, width). Images are scaled to fit, and padded with black.
        channels: 1 for grey or 3 for colour.
        shape: The shape of one image, where each row is a flat one.
        columns: The columns to use. None of these is set aside.
        exclude: Columns to leave out.
        id_column: The column that names the rows.
        missing: `impute`, `drop` or `error`. By default `impute`, but `error` for a bare array.
        na_values: More values that mark a gap, such as -9999.
        separator: What separates a text file's cells, if it is misjudged.
        decimal: `.` or `,`, where the numbers don't show which.
        encoding: A text file's encoding, unless it is UTF-8, UTF-16 or Windows-1252.
        header_row: The row of the names, counting from 1, or 0 for none, if it is misjudged.
        sheet: The sheet of a workbook that has several.
        progress: Told how the decoding is going.
        include: Columns to use even if they look like ids, dates or free text.
        kinds: `real`, `ordered` or `category`, for each column whose kind is misjudged.
        covariates: Columns that the model is told and so need not encode, such as a batch.

    >>> load_data("digits")
    <Dataset digits: 1,797 images of 8×8×1 (uint8)>
    """
    given = {name: value for name, value in locals().items() if value is not None}
    del given["source"]
    return read(source, ReadOptions(**given))


def read(source: Any, options: ReadOptions) -> Dataset:
    """`load_data`, with its options gathered."""
    data, scale = _choose_split(_read(source, options), options.split), options.scale
    if options.shape or options.image_size or options.channels:
        data = _reader("images.arrays:reshape")(data, options)
    arrays.check_shape(data.inputs.shape)
    if options.missing:
        data = dataclasses.replace(data, missing=options.missing)
    if isinstance(source, str | os.PathLike):
        data = dataclasses.replace(data, arguments=options.as_arguments(os.fspath(source)))
    if scale is None:
        return data
    if data.is_image and scale != "none":
        raise ConfigError("--scale=standard is for tables, and the data is images. Leave it out.")
    return dataclasses.replace(data, scale=scale)


def has_column_names(source: Any) -> bool:
    """Whether a source is a DataFrame or a table file."""
    if isinstance(source, str | os.PathLike):
        return Path(source).suffix.lower() in TABLE_READERS
    return hasattr(source, "columns") and hasattr(source, "iloc")


def _reader(name: str) -> Callable[[Any, ReadOptions], Dataset]:
    return pkgutil.resolve_name(f"fondue_tf.datasets.{name}")


def _read(source: Any, options: ReadOptions) -> Dataset:
    if isinstance(source, Dataset):
        options.allow("data that is loaded already", *IMAGES, "shape")
        return source
    if isinstance(source, str | os.PathLike):
        return _read_path(source, options)
    if has_column_names(source):
        return _reader("tables.frames:from_frame")(source, options)
    options.allow("an array", *arrays.OPTIONS)
    return _finish_array(arrays.from_array(source), options)


def _read_path(source: str | os.PathLike, options: ReadOptions) -> Dataset:
    path, name = Path(source).expanduser(), os.fspath(source)
    if not name or not path.exists():
        return _read_name(name, options)
    suffix = path.suffix.lower()
    try:
        if path.is_dir():
            return _reader("images.folder:read_folder")(path, options)
        if suffix in TABLE_READERS:
            return _reader(TABLE_READERS[suffix])(path, options)
        if suffix in ARRAY_READERS:
            return _finish_array(_reader(ARRAY_READERS[suffix])(path, options), options)
    except OSError as error:
        raise DataError(f"Can't read {path}: {error.strerror or error}.") from error
    raise DataError(
        f"Can't read {path}. Give a folder of images, or save the data as one of: "
        f"{', '.join([*ARRAY_READERS, *TABLE_READERS])}."
    )


def _read_name(name: str, options: ReadOptions) -> Dataset:
    if name.lower() in EMBEDDED:
        options.allow(name, *IMAGES)
        return EMBEDDED[name.lower()]()
    if name.lower() in RECIPES or name.startswith("tfds:"):
        return _reader("named:read_named")(name if ":" in name else name.lower(), options)
    raise DataError(
        f"There is no file {name}. Give the path of a file or an image folder, tfds:NAME, or one "
        f"of: {', '.join([*EMBEDDED, *RECIPES])}."
    )


def _finish_array(data: Dataset, options: ReadOptions) -> Dataset:
    if data.is_image:
        options.allow("images", *IMAGES, "key", "shape")
    if any(getattr(options, name) is not None for name in COLUMNS):
        return _reader("tables.frames:from_bare_array")(data, options)
    arrays.refuse_missing(data)
    return data


def _choose_split(data: Dataset, split: str | None) -> Dataset:
    if split is None:
        return data
    check_choice(f"The split of {data.name}", split, ("train", "test") if data.test else ("train",))
    return data.test if data.test and split == "test" else dataclasses.replace(data, test=None)
