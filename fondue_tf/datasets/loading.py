"""From a source to a `Dataset`."""

import contextlib
import dataclasses
import os
import pkgutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fondue_tf.data.dataset import Dataset
from fondue_tf.data.memory import USE_LESS
from fondue_tf.data.options import IMAGES, ReadOptions
from fondue_tf.datasets import bare
from fondue_tf.detection import counts
from fondue_tf.errors import ConfigError, DataError, ResourceError, check_choice
from fondue_tf.readers import arrays, embedded, sources
from fondue_tf.readers.papers import RECIPES
from fondue_tf.records.progress import Progress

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
    transpose: bool | None = None,
    series: bool | None = None,
    layer: str | None = None,
    genes: int | None = None,
    label: str | int | None = None,
    levels: Sequence[str] | None = None,
    weights: str | int | None = None,
) -> Dataset:
    """Read data, without fitting anything to it or changing the source.

    Args:
        source: An array, sparse matrix, DataFrame, AnnData, `Dataset` or finite `tf.data.Dataset`;
            the path of an array, a table, single-cell data or a folder of images;
            `digits` or `sprites`; a paper's dataset by name; or `tfds:NAME`.
            A path that exists wins over a name.
        split: `train` or `test`, to use only that part of a source that has both.
        key: The array of an `.npz`, `.mat` or `.h5`; by default `x`, `x_train` or its only one.
            In Cell Ranger's output, the genome.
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
        na_values: More values that mark a missing value, such as -9999, or `age:99` in one column.
        separator: What separates a text file's cells, if it is misjudged.
        decimal: `.` or `,`, where the numbers don't show which.
        encoding: A text file's encoding, unless it is UTF-8, UTF-16 or Windows-1252.
        header_row: The row of the names, counting from 1, or 0 for none, if it is misjudged.
        sheet: The sheet of a workbook that has several.
        progress: Told how the decoding is going.
        include: Columns to use as they are, even if they seem to hold ids, dates, text or codes.
        kinds: `real`, `ordered` or `category`, for each column whose kind is misjudged.
        covariates: Columns that the model is conditioned on and need not encode, such as a batch.
            For single-cell data they are keys of `obs`.
        transpose: Whether the file's columns are the samples. False says that its rows are.
        series: Whether an array of three axes is (rows, times, sensors), and not images.
        layer: Another matrix of an AnnData than `X`, or `raw`.
        genes: How many of the most variable columns of counts to keep, or 0 for all. The default
            is 2,000 for single-cell data. Any other table is read as counts if this is given.
        label: The column of classes, which colour the report's scatter and are saved with it. For
            an array or images, a position among each row's labels.
        levels: Answers in words, from the lowest up. Each column that has only those is ordered.
        weights: The column of sampling weights, which say how much each row counts.

    >>> load_data("digits")
    <Dataset digits: 1,797 images of 8×8×1 (uint8)>
    """
    given = {name: value for name, value in locals().items() if value is not None}
    del given["source"]
    return read(source, ReadOptions(**given))


def read(source: Any, options: ReadOptions) -> Dataset:
    """`load_data`, with its options gathered."""
    with reading(source):
        return finish(_read(source, options), source, options)


@contextlib.contextmanager
def reading(source: Any) -> Iterator[None]:
    """Turn a failure of the disk or the memory into a message."""
    try:
        yield
    except OSError as error:
        raise DataError(f"Can't read {source}: {error.strerror or error}.") from error
    except MemoryError as error:
        raise ResourceError(f"The memory ran out while reading the data. {USE_LESS}") from error


def finish(data: Dataset, source: Any, options: ReadOptions) -> Dataset:
    """Apply the options that hold for every kind of source."""
    data = _choose_split(data, options.split)
    if options.shape or options.image_size or options.channels:
        data = _function("readers.images.arrays:reshape")(data, options)
    arrays.check_shape(data.inputs.shape)
    if options.label is not None and not sources.has_column_names(source):
        data = _choose_label(data, options.label)
    if isinstance(source, str | os.PathLike):
        data = dataclasses.replace(data, arguments=options.as_arguments(os.fspath(source)))
    if options.scale is None:
        return data
    if data.is_image and options.scale != "none":
        raise ConfigError("--scale=standard is for tables, and the data is images. Leave it out.")
    return dataclasses.replace(data, scale=options.scale)


def open_unnamed(source: Any, options: ReadOptions) -> tuple[Dataset, bool]:
    """Read a source whose columns have no names, and tell whether it is a bare array."""
    if reader := sources.reader_of(source):
        return reader.open(source, options), reader.kind == "array"
    if path := sources.as_path(source):
        raise sources.refusal(path)
    if isinstance(source, str | os.PathLike):
        return _read_name(os.fspath(source), options), False
    options.allow("an array", *arrays.OPTIONS)
    return arrays.from_array(source), True


def _function(name: str) -> Callable[..., Any]:
    """Import a function only when it is needed, since pandas and Pillow are slow to load."""
    return pkgutil.resolve_name(f"fondue_tf.{name}")


def _read(source: Any, options: ReadOptions) -> Dataset:
    if isinstance(source, Dataset):
        options.allow("data that is loaded already", *IMAGES, "shape")
        return source
    reader = sources.reader_of(source)
    if reader and reader.kind == "cells":
        return _function("datasets.cells:for_training")(reader.open(source, options), options)
    if reader and reader.kind == "table":
        data = _function("datasets.tables:for_training")(reader.open(source, options), options)
    else:
        data, is_bare = open_unnamed(source, options)
        data = bare.for_training(data, options) if is_bare else data
    return data if data.is_image else counts.from_table(data, options)


def _read_name(name: str, options: ReadOptions) -> Dataset:
    if name.lower() in EMBEDDED:
        options.allow(name, *IMAGES)
        return EMBEDDED[name.lower()]()
    if name.lower() in RECIPES or name.startswith("tfds:"):
        return _function("readers.named:read_named")(name if ":" in name else name.lower(), options)
    raise DataError(
        f"There is no file {name}. Give the path of a file or an image folder, tfds:NAME, or one "
        f"of: {', '.join([*EMBEDDED, *RECIPES])}."
    )


def _choose_label(data: Dataset, label: str) -> Dataset:
    own = np.empty((len(data), 0)) if data.labels is None else data.labels.reshape(len(data), -1)
    if not label.isdecimal() or int(label) >= own.shape[1]:
        raise DataError(
            f"Each row of {data.name} has {own.shape[1]} labels, and --label is {label!r}. Give "
            "the position of one, counting from 0."
        )
    test = data.test and _choose_label(data.test, label)
    return dataclasses.replace(data, labels=own[:, int(label)], test=test)


def _choose_split(data: Dataset, split: str | None) -> Dataset:
    if split is None:
        return data
    check_choice(f"The split of {data.name}", split, ("train", "test") if data.test else ("train",))
    return data.test if data.test and split == "test" else dataclasses.replace(data, test=None)
