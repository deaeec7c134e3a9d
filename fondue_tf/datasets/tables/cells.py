"""Reading numbers and gaps from text, a column at a time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fondue_tf.datasets.strings import normalize
from fondue_tf.errors import DataError

MISSING_VALUES = frozenset([
    "", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "none", "<na>", "\\n", "?", ".", "-",
    "--", "–", "—", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!",
])  # fmt: skip
SMALL_CATEGORY = 20

_TRUTHS = {"true": "1", "false": "0"}
_SAMPLE = 2_000
_NUMBER = re.compile(
    r"""(?P<open>\()? (?P<sign>[-+])? (?P<currency>[$€£¥])? \ ? (?P<sign2>-)?
    (?P<digits> \d{1,3}(?:[ ']\d{3})+(?:[.,]\d+)? | [.,]?\d(?:[\d.,]*\d)?\.? )
    (?P<exponent>e[-+]?\d+)? (?P<minus>-)? \ ?
    (?P<unit>[%‰°$€£¥]\w?|[^\W\d_]{1,4}(?:/[^\W\d_]{1,3})?[23]?)? (?(open)\))""",
    re.VERBOSE,
)
# The digits of a number whose decimal mark is the key, with or without the other between thousands.
_DIGITS = {
    ".": re.compile(r"(?:[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|\d*)(?:\.\d*)?"),
    ",": re.compile(r"(?:[1-9]\d{0,2}(?:\.\d{3})+|\d*)(?:,\d*)?"),
}


@dataclass
class Column:
    """A column as read.

    Attributes:
        name: Its header, or its position if it has none.
        text: Its cells as written, or None if they came as numbers.
        numbers: Its values, with NaN for gaps, or None if it isn't numbers.
    """

    name: str
    text: pa.ChunkedArray | None = None
    numbers: np.ndarray | None = None
    named: bool = True


def is_number(cell: str) -> bool:
    """Whether a cell holds a number, in any spelling."""
    match = _NUMBER.fullmatch(normalize(cell))
    return bool(match and _marks(match))


def missing_among(words: Sequence[str]) -> frozenset[str]:
    """Return what marks a missing value in a category with these normalized cells."""
    return MISSING_VALUES - ({"none", "-", "--"} if "+" in words else {"none"})


def as_text(series: pd.Series) -> pa.ChunkedArray:
    """A pandas column as cells, with gaps empty."""
    text = pa.array(series.astype("string[pyarrow]").fillna(""))
    return pa.chunked_array(text if isinstance(text, pa.ChunkedArray) else [text]).cast(pa.string())


def distinct(text: pa.ChunkedArray) -> tuple[list[str], np.ndarray]:
    """The distinct cells, and which of them each row holds."""
    values = pc.unique(text)
    return values.to_pylist(), pc.index_in(text, values).to_numpy()


def read_numbers(columns: Sequence[Column], decimal: str | None, gaps: frozenset[str]) -> None:
    """Fill in `numbers` for each column of text that holds them.

    A column's decimal mark is `decimal`, else the one that its own cells prove, else the one that
    the other columns prove. If none does, `1.234` is a fraction and `1,234` is refused.
    """
    texts = [(column, column.text) for column in columns if column.text is not None]
    for column, text in texts:
        column.numbers = _plain_numbers(text, gaps)
    if decimal != "," and all(c.numbers is not None or not _has_comma(text) for c, text in texts):
        proven: list[set[str]] = [set() for _ in texts]
    else:
        proven = [_proven_marks(text[:_SAMPLE].to_pylist()) for _, text in texts]
    overall = set().union(*proven)
    for (column, text), own in zip(texts, proven, strict=True):
        marks = {decimal} if decimal else own or overall
        if column.numbers is None or marks == {","}:
            column.numbers = _spelled_numbers(column.name, text, marks, gaps, bool(decimal))


def _has_comma(text: pa.ChunkedArray) -> bool:
    return bool(pc.any(pc.match_substring(text[:_SAMPLE], ",")).as_py())


def _plain_numbers(text: pa.ChunkedArray, gaps: frozenset[str]) -> np.ndarray | None:
    """The quick path, for numbers as programs write them."""
    try:
        return pc.cast(text, pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        trimmed = pc.ascii_lower(pc.ascii_trim_whitespace(text))
    try:
        blanked = pc.if_else(pc.is_in(trimmed, pa.array(list(gaps))), None, trimmed)
        return pc.cast(blanked, pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def _marks(match: re.Match[str]) -> set[str]:
    """The decimal marks with which a number makes sense."""
    digits = re.sub("[ ']", "", match["digits"])
    return {mark for mark, pattern in _DIGITS.items() if pattern.fullmatch(digits)}


def _proven_marks(cells: Sequence[str]) -> set[str]:
    matches = filter(None, (_NUMBER.fullmatch(normalize(cell)) for cell in cells))
    return {mark for marks in map(_marks, matches) if len(marks) == 1 for mark in marks}


def _spelled_numbers(
    name: str, text: pa.ChunkedArray, marks: set[str], gaps: frozenset[str], forced: bool
) -> np.ndarray | None:
    cells, index = distinct(text)
    marks = marks if forced else _proven_marks(cells) or marks
    values, units = np.full(len(cells), np.nan), set()
    bad, doubtful = [], []
    for place, cell in enumerate(map(normalize, cells)):
        if cell in gaps:
            continue
        match = _NUMBER.fullmatch(_TRUTHS.get(cell, cell))
        if cell.lstrip("+-") in ("inf", "infinity"):
            values[place] = float(cell)
        elif match and (possible := _marks(match) & marks if forced else _marks(match)):
            choices = possible & marks or possible
            if len(choices) > 1 and "," in match["digits"]:
                doubtful.append(place)
            values[place] = _value(match, max(choices))  # "." sorts after ","
            units.add(match["currency"] or match["unit"])
        else:
            bad.append(place)

    counts = np.bincount(index, minlength=len(cells))
    wrong, right = counts[bad].sum(), counts[~np.isnan(values)].sum()
    stray = len(bad) <= 5 or wrong <= 0.05 * right
    codes = len(cells) <= SMALL_CATEGORY and wrong > len(bad)  # such as 1, 2 and 3+
    if len(units - {None}) > 1 or (bad and (wrong >= right or codes or not stray)):
        return None
    for places, problem in (
        (bad, "which isn't a number. Correct it, or if it marks a gap, add it to --na_values"),
        (doubtful, "which could be a fraction or thousands. Say which: --decimal=, or --decimal=."),
    ):
        if places:
            row = int(np.argmax(index == places[0])) + 1
            raise DataError(
                f"Column {name!r} has {cells[places[0]]!r} in data row {row}, {problem}."
            )
    return values[index]


def _value(match: re.Match[str], mark: str) -> float:
    digits = re.sub(rf"[^\d{mark}]", "", match["digits"]).replace(",", ".")
    negative = match["open"] or match["minus"] or "-" in (match["sign"], match["sign2"])
    return float(digits + (match["exponent"] or "")) * (-1 if negative else 1)
