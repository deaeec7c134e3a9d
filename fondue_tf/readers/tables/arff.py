"""The files of Weka and OpenML, dense or sparse.

SciPy's reader refuses letters outside ASCII, spaces beside commas, strings and sparse rows, and
liac-arff refuses dates. So the format is parsed here.
"""

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from fondue_tf.data.grid import Grid
from fondue_tf.data.memory import check_memory
from fondue_tf.data.options import ReadOptions
from fondue_tf.errors import DataError, warn
from fondue_tf.readers.tables.decoding import decoded
from fondue_tf.readers.tables.frames import from_frame

_BYTES_A_CELL = 90  # as a Python string in a list, and then in a column
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)")
_WEIGHT = re.compile(r"(?<=.),\s*\{\s*[\d.eE+-]+\s*\}$")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC = ("numeric", "real", "integer")
# Maps the fields of Java's SimpleDateFormat to strptime's. A single letter stands for a run of any
# length.
_DATE_FIELDS = {
    "yy": "%y",
    "y": "%Y",
    "MMMM": "%B",
    "MMM": "%b",
    "M": "%m",
    "d": "%d",
    "D": "%j",
    "EEEE": "%A",
    "E": "%a",
    "H": "%H",
    "h": "%I",
    "a": "%p",
    "m": "%M",
    "s": "%S",
    "S": "%f",
    "z": "%Z",
    "Z": "%z",
    "X": "%z",
}

Lines = Iterator[tuple[int, str]]
Row = list[str | None]


class Attribute(NamedTuple):
    """A column as the header declares it.

    Attributes:
        kind: `numeric`, `nominal`, `date` or `string`.
        levels: A nominal's values.
        date_format: A date's format, as `pandas.to_datetime` takes it.
    """

    name: str
    kind: str
    levels: tuple[str, ...] = ()
    date_format: str = "ISO8601"

    @property
    def omitted(self) -> str | None:
        """The value that a sparse row leaves out."""
        if self.kind == "numeric":
            return "0"
        return self.levels[0] if self.levels else None


def read_arff(path: Path, options: ReadOptions) -> Grid:
    """Read a file of Weka or OpenML. Nominals become categoricals, and dates datetimes."""
    check_memory(3 * path.stat().st_size, path)
    text = decoded(path.read_bytes(), path, options.encoding)
    lines = _lines(text)
    try:
        attributes = _header(lines)
        check_memory(_BYTES_A_CELL * len(attributes) * text.count("\n"), path)
        cells = np.array(_rows(lines, attributes), object).reshape(-1, len(attributes))
        columns = [_column(each, cells[:, place]) for place, each in enumerate(attributes)]
    except ValueError as error:
        raise DataError(f"Can't read {path}: {error}. Correct that, or save it as .csv.") from error
    frame = pd.concat(columns, axis=1)
    return from_frame(frame, dataclasses.replace(options, encoding=None), path.name)


def _lines(text: str) -> Lines:
    """Yield each non-blank line with its number, after removing its comment."""
    for number, line in enumerate(re.split("\r\n?|\n", text), 1):
        if "%" in line:  # A % after a letter or digit, as in 50%, doesn't start a comment.
            line = re.sub(rf"({_QUOTED})|(?<!\w)%.*", r"\1", line)
        if line := line.strip():
            yield number, line


def _header(lines: Lines) -> list[Attribute]:
    """Read the lines up to `@data`."""
    attributes: list[Attribute] = []
    for _, line in lines:
        if attributes and line.lower().startswith("@data"):
            return attributes
        if declared := _ATTRIBUTE.fullmatch(line):
            attributes.append(_attribute(_unquoted(declared[1]), declared[2]))
    raise ValueError("it has no @attribute lines followed by @data")


def _attribute(name: str, declaration: str) -> Attribute:
    if declaration.startswith("{") and declaration.endswith("}"):
        levels = [_unquoted(word) for word in _split(declaration[1:-1]) if word != "?"]
        return Attribute(name, "nominal", tuple(dict.fromkeys(levels)))
    word, *rest = declaration.split(maxsplit=1)
    kind = word.lower()
    if kind.startswith(_NUMERIC):  # A range may follow, as in real[0,1].
        return Attribute(name, "numeric")
    if kind == "date" and rest:
        return Attribute(name, kind, date_format=_date_format(_unquoted(rest[0])))
    if kind in ("date", "string"):
        return Attribute(name, kind)
    raise ValueError(f"{name!r} has the type {word}, and not numeric, nominal, date or string")


def _date_format(java: str) -> str:
    """Translate a format such as `yyyy-MM-dd'T'HH:mm`."""

    def translate(field: re.Match) -> str:
        if field["literal"] is not None:
            return field["literal"]
        if field["letter"] not in _DATE_FIELDS:
            raise ValueError(f"the date format {java!r} has the unknown field {field[0]}")
        return _DATE_FIELDS.get(field[0], _DATE_FIELDS[field["letter"]])

    return re.sub(r"'(?P<literal>[^']*)'|(?P<letter>[A-Za-z])(?P=letter)*", translate, java)


def _rows(lines: Lines, attributes: list[Attribute]) -> list[Row]:
    """Read the lines under `@data`."""
    omitted = [attribute.omitted for attribute in attributes]
    rows = []
    is_weighted = False
    for number, line in lines:
        if line.endswith("}") and (weight := _WEIGHT.search(line)):
            line = line[: weight.start()].rstrip()
            is_weighted = True
        if line.startswith("{") and line.endswith("}"):
            rows.append(_sparse_row(number, line, omitted))
        else:
            rows.append(_dense_row(number, line, len(attributes)))
    if is_weighted:
        warn("Some rows have a weight in braces. Those weights are not used.")
    return rows


def _dense_row(number: int, line: str, width: int) -> Row:
    words = _split(line)
    if len(words) < width:  # Weka also takes tabs and spaces for commas.
        words = re.findall(rf"{_QUOTED}|[^\s,]+", line)
    if len(words) == width + 1 and not words[-1]:  # The line ends in a comma.
        words.pop()
    if len(words) != width:
        raise ValueError(f"line {number} has {len(words)} values for {width} attributes")
    return [_value(word) for word in words]


def _sparse_row(number: int, line: str, omitted: Row) -> Row:
    """Read a row such as `{0 1.5, 3 'dark red'}`, which gives places and their values."""
    row = omitted.copy()
    for item in filter(None, _split(line[1:-1])):
        pair = re.fullmatch(r"(\d+)\s+(.+)", item)
        if pair is None or int(pair[1]) >= len(row):
            raise ValueError(f"line {number} has {item!r}, which is no attribute's place and value")
        row[int(pair[1])] = _value(pair[2])
    return row


def _split(text: str) -> list[str]:
    """Split at the commas outside quotes. The quotes stay, and the spaces around them go."""
    if "'" not in text and '"' not in text:
        return [word.strip() for word in text.split(",")]
    # A quote opens only at the start of a word, so that O'Neil needs none.
    words = re.findall(rf",((?:(?<!\w)(?:{_QUOTED})|[^,])*)", f",{text}")
    return [word.strip() for word in words]


def _value(word: str) -> str | None:
    return None if word in ("?", "") else _unquoted(word)


def _unquoted(word: str) -> str:
    if not (word.startswith(("'", '"')) and word.endswith(word[0], 1)):
        return word
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), word[1:-1])


def _column(attribute: Attribute, cells: np.ndarray) -> pd.Series:
    """Give a column's cells the type that the header declares."""
    text = pd.Series(cells, dtype=object, name=attribute.name)
    if attribute.kind == "string":
        return text
    if attribute.kind == "nominal":
        column = text.where(text.isin(attribute.levels))
        column = column.astype(pd.CategoricalDtype(attribute.levels))
    elif attribute.kind == "date":
        has_zone = "%z" in attribute.date_format.lower()
        column = pd.to_datetime(text, format=attribute.date_format, errors="coerce", utc=has_zone)
    else:
        try:
            return text.astype(float)
        except ValueError:
            column = pd.to_numeric(text, errors="coerce")
    unread = text[column.isna() & text.notna() & (text != "?")]
    if len(unread):
        raise ValueError(
            f"the {attribute.kind} attribute {attribute.name!r} holds {unread.iloc[0]!r}, which "
            "its declaration doesn't allow"
        )
    return column
