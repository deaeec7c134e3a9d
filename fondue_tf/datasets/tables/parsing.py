"""Reading numbers and missing values from text, a column at a time."""

import collections
import re
import string
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fondue_tf import backend
from fondue_tf.data.strings import normalize
from fondue_tf.errors import DataError

# Among numbers these are missing, and among words they are answers. The dots are Stata's and SAS's.
_NO_ANSWER = {
    "none", "missing", "unknown", "refused", "don't know", "dk", "no answer", "not applicable",
    "prefer not to say", *(f".{letter}" for letter in string.ascii_lowercase + "_"),
}  # fmt: skip
MISSING_VALUES = frozenset([
    "", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "<na>", "\\n", "?", ".", "-",
    "--", "–", "—", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!",
    *_NO_ANSWER,
])  # fmt: skip
SMALL_CATEGORY = 20

_TRUTHS = {"true": "1", "false": "0"}
_SAMPLE = 2_000
_NO_NUMBER = (
    "which isn't a number. If it means missing, add it to --na_values. If it means below a limit, "
    "write the limit, as in <0.5. Otherwise correct it."
)
_MIXED_UNITS = (
    "and other numbers without that unit. Write them all alike, make the column a category with "
    "--kinds, or --exclude it."
)
_AMBIGUOUS = "which could be a fraction or thousands. Say which: --decimal=, or --decimal=."
_NUMBER = re.compile(
    r"""(?P<open>\()? (?P<sign>[-+])? (?P<currency>[$€£¥])? \ ? (?P<sign2>-)?
    (?P<digits> \d{1,3}(?:[ ']\d{3})+(?:[.,]\d+)? | [.,]?\d(?:[\d.,]*\d)?\.? )
    (?P<exponent>e[-+]?\d+)? (?P<minus>-)? \ ?
    (?P<unit>[%‰°$€£¥]\w?|[^\W\d_]{1,4}(?:/[^\W\d_]{1,3})?[23]?)? (?(open)\))""",
    re.VERBOSE,
)
_LIMIT = re.compile(r"(?:(?P<below><=?|≤)|>=?|≥) ?")
_THOUSANDS = r"^\D*[1-9]\d{0,2}\.\d{3}\D*$"
# The digits of a number whose decimal mark is the key, with or without the other between thousands.
_DIGITS = {
    ".": re.compile(r"(?:[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|\d*)(?:\.\d*)?"),
    ",": re.compile(r"(?:[1-9]\d{0,2}(?:\.\d{3})+|\d*)(?:,\d*)?"),
}


@dataclass
class RawColumn:
    """A column as read.

    Attributes:
        name: Its header, or its position if it has none.
        text: Its cells as written, or None if they came as numbers.
        numbers: Its values, with NaN where they are missing, or None if it isn't numbers.
        type: NumPy's letter for the type that its source gives it, such as `b` or `i`, or "".
        is_categorical: Whether its source says that it is a category.
        na_values: What the user says marks a missing value in it.
        mark: The decimal mark of its numbers.
        censored: −1 where a cell says "below" its number and 1 for "above", if any does.
    """

    name: str
    text: pa.ChunkedArray | None = None
    numbers: np.ndarray | None = None
    named: bool = True
    type: str = ""
    is_categorical: bool = False
    na_values: frozenset[str] = frozenset()
    mark: str = "."
    censored: np.ndarray | None = None

    @property
    def size(self) -> int:
        return len(self.numbers if self.text is None else self.text)  # type: ignore[arg-type]

    def cells(self) -> pa.ChunkedArray:
        """Return the column as text."""
        if self.text is not None:
            return self.text
        return pa.chunked_array(
            [pa.array(self.numbers, from_pandas=True).cast("string").fill_null("")]
        )

    def keep(self, rows: np.ndarray) -> None:
        """Drop all but some rows."""
        for field in ("text", "numbers", "censored"):
            if (values := getattr(self, field)) is not None:
                setattr(self, field, values.take(rows))


class Table(NamedTuple):
    """A table as read, before any column is chosen.

    Attributes:
        ids: A name and a value for each row, if the source has an index.
        notes: What the reader did, in a few words each.
        separator: The separator of a text file.
        frame: The DataFrame that the columns came from, if they did.
        spent: The names in `exclude` that the reader has dealt with.
    """

    columns: list[RawColumn]
    name: str
    ids: tuple[str, np.ndarray] | None = None
    notes: tuple[str, ...] = ()
    separator: str | None = None
    frame: pd.DataFrame | None = None
    spent: tuple[str, ...] = ()


def is_number(cell: str) -> bool:
    """Whether a cell holds a number, in any spelling."""
    match = _NUMBER.fullmatch(normalize(cell))
    return bool(match and _marks(match))


def possible_values(cell: str) -> set[float]:
    """Return the numbers that a cell could mean, with either decimal mark."""
    word = normalize(cell)
    match = _NUMBER.fullmatch(_TRUTHS.get(word, word))
    return {_value(match, mark) for mark in _marks(match)} if match else set()


def missing_among(cells: Sequence[str]) -> frozenset[str]:
    """Return what marks a missing value in a category with these cells."""
    return MISSING_VALUES - _NO_ANSWER - ({"-", "--"} if "+" in cells else set())


def as_text(series: pd.Series) -> pa.ChunkedArray:
    """A pandas column as cells, with missing values empty."""
    if pd.api.types.infer_dtype(series) == "bytes":  # They may be a picture or a hash.
        series = series.str.decode("utf-8", "backslashreplace")
    text = pa.array(series.astype("string[pyarrow]").fillna(""))
    return pa.chunked_array(text if isinstance(text, pa.ChunkedArray) else [text]).cast(pa.string())


def distinct(text: pa.ChunkedArray) -> tuple[list[str], np.ndarray]:
    """The distinct cells, and which of them each row holds."""
    values = pc.unique(text)
    return values.to_pylist(), pc.index_in(text, values).to_numpy()


def read_numbers(columns: Sequence[RawColumn], decimal: str | None, separator: str | None) -> None:
    """Fill in `numbers` for each column of text that holds them.

    A column's decimal mark is `decimal`, else the one that its own cells prove, else the one that
    the other columns prove. If none does, `1,234` is refused, and `1.234` is a fraction unless
    a text file, whose `separator` is given, makes that doubtful.
    """
    texts = [column for column in columns if column.numbers is None]
    with ThreadPoolExecutor(backend.cpu_count()) as pool:
        plain = list(pool.map(lambda c: plain_numbers(c.text, c.na_values), texts))
    for column, numbers in zip(texts, plain, strict=True):
        column.numbers = numbers
    proven: list[set[str] | None] = [set()] * len(texts)
    if decimal == "," or any(c.numbers is None and _has_comma(c.text) for c in texts):
        samples = (pc.unique(column.cells()[:_SAMPLE]).to_pylist() for column in texts)
        proven = [None if _are_choices(cells) else _proven_marks(cells) for cells in samples]
    overall = set().union(*filter(None, proven))
    for column, own in zip(texts, proven, strict=True):
        marks = {decimal} if decimal else own or overall
        if (column.numbers is None and own is not None) or marks == {","}:
            column.numbers = _spelled_numbers(column, marks, bool(decimal))
    if separator and not decimal and not overall:
        _check_points(
            [(c.name, c.text, c.numbers) for c in texts if c.numbers is not None], separator
        )


def _are_choices(cells: Sequence[str]) -> bool:
    """Tell whether cells such as `2,4` list options, most of which are also chosen alone."""
    lists = [cell.replace(" ", "").split(",") for cell in cells if "," in cell]
    options = {option for each in lists for option in each}
    is_list = all(len(set(each)) == len(each) for each in lists) and len({e[-1] for e in lists}) > 1
    are_numbered = all(re.fullmatch(r"[1-9]\d?", option) for option in options)
    return is_list and are_numbered and len(options & set(cells)) >= len(options) / 2


def _check_points(columns: list[tuple[str, pa.ChunkedArray, np.ndarray]], separator: str) -> None:
    """Doubt a file in which every point could stand between thousands."""
    found = []
    for name, text, numbers in columns:
        pointed = pc.match_substring(text, ".").to_numpy() & ~np.isnan(numbers)
        for cells in (text[:_SAMPLE].filter(pointed[:_SAMPLE]), text.filter(pointed)):
            if pc.any(pc.invert(pc.match_substring_regex(cells, _THOUSANDS))).as_py():
                return
        if pointed.any():
            found.append((name, text[int(pointed.argmax())].as_py(), numbers, pointed))
    for name, cell, numbers, pointed in found:
        sizes = np.abs(np.nan_to_num(numbers))
        # Semicolons are the separator where a point stands between thousands.
        if separator == ";" or sizes[~pointed].max(initial=0) >= max(
            100, 10 * sizes[pointed].min()
        ):
            raise DataError(f"Column {name!r} has {cell!r}, {_AMBIGUOUS}")


def _has_comma(text: pa.ChunkedArray) -> bool:
    return bool(pc.any(pc.match_substring(text[:_SAMPLE], ",")).as_py())


def plain_numbers(text: pa.ChunkedArray, na_values: frozenset[str]) -> np.ndarray | None:
    """Read numbers as programs write them, or return None if the column has anything else."""
    try:
        return pc.cast(text, pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        trimmed = pc.ascii_lower(pc.ascii_trim_whitespace(text))
    try:
        blanked = pc.if_else(
            pc.is_in(trimmed, pa.array([*MISSING_VALUES, *na_values])), None, trimmed
        )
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


def _spelled_numbers(column: RawColumn, marks: set[str], forced: bool) -> np.ndarray | None:
    """Read numbers as people write them, or return None if the column is words."""
    cells, index = distinct(column.text)
    marks = marks if forced else _proven_marks(cells) or marks
    values, sides = np.full(len(cells), np.nan), np.zeros(len(cells), np.int8)
    units, bad, doubtful = collections.defaultdict(list), [], []
    for place, cell in enumerate(map(normalize, cells)):
        if cell in MISSING_VALUES or cell in column.na_values:
            continue
        if limit := _LIMIT.match(cell):
            cell, sides[place] = cell[limit.end() :], -1 if limit["below"] else 1
        match = _NUMBER.fullmatch(_TRUTHS.get(cell, cell))
        if cell.lstrip("+-") in ("inf", "infinity"):
            values[place] = float(cell)
        elif match and (possible := _marks(match) & marks if forced else _marks(match)):
            choices = possible & marks or possible
            if len(choices) > 1 and "," in match["digits"]:
                doubtful.append(place)
            values[place] = _value(match, max(choices))  # "." sorts after ","
            if values[place]:  # 0 needs no unit.
                units[match["currency"] or match["unit"]].append(place)
        else:
            bad.append(place)

    counts = np.bincount(index, minlength=len(cells))
    wrong, right = counts[bad].sum(), counts[~np.isnan(values)].sum()
    # A few words among many numbers, such as ND, or any words that are rare, need correcting.
    stray = wrong <= 0.05 * right or (
        len(bad) <= 5 and (wrong < right or len(cells) > SMALL_CATEGORY)
    )
    named = units.keys() - {None, *"$€£¥"}  # $5 is 5 wherever the sign is left out.
    # 5k is not 5, nor is stage 2a stage 2.
    is_mixed = None in units or (len(named) > 1 and named <= {"k", "m", "b", "bn"})
    lettered = [place for unit in sorted(named) for place in units[unit]] if is_mixed else []
    odd = bad + lettered
    is_few = len(cells) <= SMALL_CATEGORY and counts[odd].sum() > len(odd)  # such as 1, 2 and 3+
    if is_few or (bad and not stray) or (len(units.keys() - {None}) > 1 and not lettered):
        return None
    for places, problem in ((bad, _NO_NUMBER), (lettered, _MIXED_UNITS), (doubtful, _AMBIGUOUS)):
        if places:
            row = int(np.argmax(index == places[0])) + 1
            hint = " If that row is a header, give --header_row." if row == 1 and bad else ""
            where = f"Column {column.name!r} has {cells[places[0]]!r} in data row {row}"
            raise DataError(f"{where}, {problem}{hint}")
    column.mark, column.censored = max(marks or "."), sides[index] if sides.any() else None
    return values[index]


def _value(match: re.Match[str], mark: str) -> float:
    digits = re.sub(rf"[^\d{mark}]", "", match["digits"]).replace(",", ".")
    negative = match["open"] or match["minus"] or "-" in (match["sign"], match["sign2"])
    return float(digits + (match["exponent"] or "")) * (-1 if negative else 1)
