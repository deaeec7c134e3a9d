"""Reads a matrix of distances. As a table it needs none of the guesses that `load_data` makes."""

import dataclasses
import functools
import io
import itertools
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fondue_tf.data.numbers import is_number, scan
from fondue_tf.datasets import Dataset, load_data
from fondue_tf.errors import ConfigError, DataError

if TYPE_CHECKING:
    import pandas as pd

_TEXT = (".csv", ".tsv", ".txt")
_ZERO = 1e-3  # Rounding can leave a little on the diagonal.


def load_distances(source: Any, **options: Any) -> Dataset:
    """Read a text file or DataFrame of distances, and leave any other source to `load_data`."""
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    is_text = path is not None and path.suffix.lower() in _TEXT and path.is_file()
    if not is_text and not hasattr(source, "iloc"):
        return load_data(source, **options)
    if unread := sorted(options.keys() - {"progress", "encoding"}):
        raise ConfigError(f"A table of distances is read whole, as it is. Leave out `{unread[0]}`.")
    name = path.name if path else "The DataFrame"
    try:
        frame = _read_text(path, options.get("encoding")) if path else source
        values = frame.to_numpy(float)
    except (ValueError, OSError) as error:
        raise DataError(
            f"{name} isn't a matrix of distances: {str(error).strip()}. It must hold plain "
            "numbers, and may have names in its first row and its first column."
        ) from error
    if np.isnan(values).any():
        raise DataError(f"{name} has empty cells. Give every distance, in both triangles.")
    data = dataclasses.replace(load_data(values), name=name)
    if np.array_equal(frame.index, np.arange(len(frame))):
        return data
    return dataclasses.replace(data, ids=frame.index.to_numpy(), id_column="name")


def _read_text(path: Path, encoding: str | None) -> "pd.DataFrame":
    """Read a square of numbers. Its shape shows whether it has names above it or beside it."""
    import pandas as pd

    from fondue_tf.readers.tables.decoding import decoded

    text, separator, decimal = _square(decoded(path.read_bytes(), path, encoding))
    read = functools.partial(pd.read_csv, sep=separator, decimal=decimal, header=None)
    first = read(io.StringIO(text), nrows=1)
    rest = read(io.StringIO(text), skiprows=1)
    n_rows, n_columns = rest.shape
    # The file is square if it has names both above and beside the matrix, or no names. Only a file
    # with no names starts with a 0.
    starts_with_zero = abs(pd.to_numeric(first.iloc[0, 0], errors="coerce")) < _ZERO
    is_bare = n_columns == n_rows + 1 and first.shape[1] == n_columns and starts_with_zero
    frame = rest
    if is_bare or n_columns == n_rows + 2:
        frame = pd.concat([first, rest], ignore_index=True)
    return frame.set_index(0) if frame.shape[1] == len(frame) + 1 else frame


def _square(text: str) -> tuple[str, str, str]:
    """Return a matrix's lines without any title or empty rows, its separator and its decimal mark.

    A row of the matrix has about as many cells as there are lines, which a title doesn't. A short
    line with a number in it is a row with gaps, and stays.
    """
    lines = [line for line in text.splitlines() if line.strip(",;\t ")] or [""]
    fewest = len(lines) / 2
    separator = next((mark for mark in "\t;," if lines[-1].count(mark) >= fewest), r"\s+")

    def cells(line: str) -> list[str]:
        return [cell for cell in re.split(separator, line) if cell.strip()]

    def is_title(line: str) -> bool:
        return len(cells(line)) < fewest and not any(map(is_number, cells(line)))

    matrix = itertools.dropwhile(is_title, lines)
    numbers = filter(None, map(scan, cells(lines[-1])[1:]))
    has_commas = any(number.proven_mark == "," for number in numbers)
    return "\n".join(matrix), separator, "," if has_commas else "."
