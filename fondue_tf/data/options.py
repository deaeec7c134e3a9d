"""The options of `load_data`, checked, as the readers receive them."""

import codecs
import csv
import dataclasses
import functools
import io
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fondue_tf.errors import ConfigError, check_choice, check_integer
from fondue_tf.records import limits
from fondue_tf.records.options import integer, one_of, option, options_of
from fondue_tf.records.progress import Progress

# The options that each kind of source can use. Any other is refused, not ignored.
COLUMNS = (
    "columns",
    "exclude",
    "id_column",
    "missing",
    "na_values",
    "include",
    "kinds",
    "covariates",
    "weights",
)
IMAGES = ("image_size", "channels")
TABLE = (*COLUMNS, *IMAGES, "shape", "decimal", "levels", "transpose", "genes")
KINDS = ("real", "ordered", "category")
_EVERYWHERE = ("split", "scale", "data_dir", "progress", "label", "saved_layer")


def _names(name: str, value: Any) -> tuple[str, ...]:
    """A list, or one string of comma-separated items, which may be quoted as in a CSV."""
    if isinstance(value, str):
        return tuple(next(csv.reader([value], skipinitialspace=True), ()))
    return tuple(map(str, value if hasattr(value, "__iter__") else [value]))


def _kinds(name: str, value: Any) -> tuple[str, ...]:
    """Accept a dict, or items of the form NAME:KIND. Return the items."""
    if isinstance(value, Mapping):
        value = [f"{column}:{kind}" for column, kind in value.items()]
    items = []
    for item in _names(name, value):
        column, _, kind = item.rpartition(":")
        if not column:
            raise ConfigError(f"{name} must be like grade:ordered,site:category; got {item!r}.")
        check_choice(f"The kind of {column!r}", kind.strip(), KINDS)
        items.append(f"{column}:{kind.strip()}")
    return tuple(items)


def _sizes(name: str, value: Any, lengths: tuple[int, ...]) -> tuple[int, ...]:
    if isinstance(value, str):
        value = [
            int(x) if x.isdecimal() else x for x in re.split(r"[xX×, ]+", value.strip("()[] "))
        ]
    parts = value if isinstance(value, Sequence) else [value]
    if len(parts) not in lengths:
        raise ConfigError(f"{name} must be like 28,28; got {value!r}.")
    return tuple(check_integer(f"Each part of {name}", part) for part in parts)


def _image_size(name: str, value: Any) -> tuple[int, int]:
    sizes = _sizes(name, value, (1, 2))
    if sizes[0] * sizes[-1] > limits.MAX_PIXELS:
        raise ConfigError(f"image_size is {value}, and the limit is 512×512 pixels.")
    return sizes[0], sizes[-1]


def _channels(name: str, value: Any) -> int:
    if value not in (1, 3):
        raise ConfigError(f"channels must be 1 (grey) or 3 (colour); got {value!r}.")
    return int(value)


def _separator(name: str, value: Any) -> str:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(value, value)
    if not isinstance(separator, str) or len(separator) != 1 or not separator.isascii():
        raise ConfigError(f"separator must be one character, `tab` or `space`; got {value!r}.")
    return separator


def _encoding(name: str, value: Any) -> str:
    try:
        codecs.lookup(value)
    except LookupError as error:
        raise ConfigError(f"There is no encoding {value!r}. Try utf-8 or cp1252.") from error
    return value


def _shape(name: str, value: Any) -> tuple[int, ...]:
    return _sizes(name, value, (2, 3))


def _switch(name: str, value: Any) -> bool:
    if value not in (True, False):
        raise ConfigError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


_counts = functools.partial(option, None, section="counts")
_images = functools.partial(option, None, section="images")
_tables = functools.partial(option, None, section="tables")


@dataclass(frozen=True)
class ReadOptions:
    """See `load_data`.

    Attributes:
        saved_layer: The layer of single-cell data that a model was trained on, or `X`. It is read
            if the source has it, and no other is looked for.
    """

    split: str | None = option(None, "train or test, to use only that part of the source")
    key: str | None = option(
        None, "the array of an .npz, .mat or .h5, or the genome of Cell Ranger's output"
    )
    data_dir: str | os.PathLike | None = option(
        None, "the cache (default: $TFDS_DATA_DIR or data/prepared)", metavar="DIR"
    )
    manual_dir: str | os.PathLike | None = option(
        None, "raw files of a TFDS dataset that you have already", metavar="DIR"
    )
    image_size: Any = _images(
        "scale to fit N×N or H,W, padding with black", _image_size, metavar="N"
    )
    channels: int | None = _images("1 for grey or 3 for colour", _channels)
    shape: Any = _images("each row is a flat image of this shape", _shape, metavar="H,W[,C]")
    columns: Any = _tables("the columns to use; none of these is set aside", _names, metavar="A,B")
    exclude: Any = _tables("columns to leave out", _names, metavar="A,B")
    label: str | None = _tables(
        "the column of classes, which the model never sees, or a position among an array's labels",
        lambda _, value: str(value),
    )
    include: Any = _tables(
        "columns to use as they are, even if they seem to hold ids, dates, text or codes",
        _names,
        metavar="A,B",
    )
    kinds: Any = _tables("make a column real, ordered or category", _kinds, metavar="NAME:KIND,...")
    levels: Any = _tables(
        "the order of answers in words, for each column that has only those",
        _names,
        metavar="LOW,MID,HIGH",
    )
    weights: str | None = _tables("the column of sampling weights", lambda _, value: str(value))
    covariates: Any = _tables(
        "columns that the model is told and need not encode, such as a batch", _names, metavar="A,B"
    )
    id_column: str | None = _tables("the column that names the rows", lambda _, value: str(value))
    missing: str | None = _tables(
        "impute, drop or error (default: impute; error for an array)",
        one_of(("impute", "drop", "error")),
    )
    na_values: Any = _tables(
        "more values that mark a missing cell, as in --na_values=-9999,age:99",
        _names,
        metavar="A,B",
    )
    scale: str | None = _tables("standard or none", one_of(("none", "standard")))
    separator: str | None = _tables(
        "a character, tab or space, if it is misjudged", _separator, metavar="CHAR"
    )
    decimal: str | None = _tables(
        "the decimal mark, where the numbers don't show it", one_of((".", ",")), metavar="CHAR"
    )
    encoding: str | None = _tables("unless it is UTF-8, UTF-16 or Windows-1252", _encoding)
    header_row: int | None = _tables(
        "the row of the names, or 0 for none, if it is misjudged", integer(0)
    )
    sheet: str | None = _tables("the sheet of a workbook")
    transpose: bool | None = _tables("the file's columns are the samples", _switch)
    series: bool | None = _tables(
        "an array is (rows, times, sensors), not images", lambda *given: _switch(*given) or None
    )
    layer: str | None = _counts("another matrix of an .h5ad than X, or raw", metavar="NAME")
    genes: int | None = _counts(
        "keep the N most variable columns of counts, or 0 for all (default for cells: 2,000)",
        integer(0),
        metavar="N",
    )
    saved_layer: str | None = None
    progress: Progress = field(default_factory=Progress)

    def __post_init__(self) -> None:
        for name, declared in options_of(ReadOptions).items():
            if declared.check and (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, declared.check(name, value))

    def allow(self, source: str, *names: str) -> None:
        """Refuse any given option that isn't in `names`, rather than silently ignore it."""
        given = (name for name, value in self._given().items() if value is not False)
        if extra := [name for name in given if name not in (*names, *_EVERYWHERE)]:
            raise ConfigError(f"--{extra[0]} doesn't apply to {source}. Leave it out.")

    def without(self, *names: str) -> "ReadOptions":
        """Return a copy in which the named options are unset."""
        cleared: dict[str, Any] = dict.fromkeys(names)
        return dataclasses.replace(self, **cleared)

    def as_arguments(self, source: str) -> tuple[str, ...]:
        """A source and these options, as the words of a command line."""
        words = [f"./{source}" if source.startswith("-") else source]
        for name, value in self._given().items():
            if isinstance(value, bool):
                words.append(f"--{name}" if value else f"--no_{name}")
            elif name not in ("saved_layer", "progress"):
                text = io.StringIO()
                if isinstance(value, tuple):
                    csv.writer(text, lineterminator="").writerow(value)
                words.append(f"--{name}={text.getvalue() or value}")
        return tuple(words)

    @property
    def folder(self) -> Path:
        """Where prepared data is kept."""
        return Path(
            self.data_dir or os.environ.get("TFDS_DATA_DIR") or "data/prepared"
        ).expanduser()

    def _given(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in dataclasses.fields(self)}
        return {name: value for name, value in values.items() if value is not None}
