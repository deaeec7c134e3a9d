"""Guessing the separator, the header and the first row of data of a text file or a sheet."""

import itertools
import re
from collections.abc import Sequence

import numpy as np

from fondue_tf.data.numbers import is_number
from fondue_tf.errors import DataError, warn
from fondue_tf.readers.tables import layout
from fondue_tf.readers.tables.layout import CellFile, Layout, Row, balance

_MOST_COLUMNS = 200  # enough to tell a header from data
_SCORED_CELLS = 30  # How many cells of each row are used to score a separator.
_GOOD_SCORE = 1.9  # A separator scores 2 if it gives rows of one width and splits no cell badly.
_SPACE_PENALTY = 0.3  # Spaces also stand inside cells.
_QUOTED = 60  # the characters of a row that a message shows
_SURE_SERIES = 5  # This many evenly spaced numbers in a row are unlikely to be chance.
_SURE_ORDER = 10  # This many sorted numbers in a row are unlikely to be chance.


def guess_layout(file: CellFile, header_row: int | None) -> Layout:
    """Find a table in the first rows of a file. `header_row` counts from 1; 0 is none."""
    separator = _guess_separator(file)
    head = file.head(separator)
    rows = layout.filled_rows(head)
    lower = list(rows.values())[len(rows) // 2 :]
    width = layout.usual_width(lower)
    lower = [row for row in lower if len(row) == width]
    filled = (j for j in range(width) if any(row[j].strip() for row in lower))
    used = list(itertools.islice(filled, _MOST_COLUMNS))
    numeric = [j for j in used if balance([row[j] for row in lower]) > 0]
    if header_row is None:
        header, start = _guess_header(rows, lower, used, numeric)
    else:
        header, start = layout.given_header(rows, header_row), header_row
    if header is None:
        return Layout(separator, start, width, None, numeric)
    if header_row is None and start < len(head) and set(head[start]) == {"-"}:
        start += 1  # A row of dashes under the header is a units row with no units.
    cells = rows[header]
    for other in (rows.get(n, ()) for n in (header - 1, header + 1) if n < start):
        # The header spans two rows, so fill its blanks from the other.
        if len(other) == len(cells) and balance(other) < -2:
            cells = [name.strip() or spare for name, spare in zip(cells, other, strict=True)]
    names = layout.tidy_names(cells)
    is_short = len(names) == width - 1 and any(row[-1].strip() for row in lower)
    lead = [row for row in head[header + 1 : start] if "".join(row).strip()]
    header_names = layout.aligned(names, width, is_short)
    return Layout(separator, start, width, header_names, numeric, lead, is_short)


def warn_left_out(where: str, row: Row, kind: str) -> None:
    """Say that a row isn't read as data, and quote its start."""
    warn(f"Left out {where}{{cells}} as {kind}.", cells=f", {_quoted(row)},")


def _quoted(row: Row) -> str:
    return repr(", ".join(cell for cell in row if cell.strip())[:_QUOTED])


def _guess_separator(file: CellFile) -> str | None:
    if len(file.separators) == 1:
        return file.separators[0]
    scores = {each: _score(file.glance(each), each) for each in file.separators}
    # Prefer a tab or a semicolon that scores well, since decimal commas can make a comma score well
    # too.
    sure = (each for each in "\t;" if scores[each] >= _GOOD_SCORE)
    return next(sure, max(scores, key=scores.__getitem__))


def _score(rows: Sequence[Row], separator: str | None) -> float:
    """Rate a separator by how alike the rows' widths are, and how many cells are numbers."""
    lower = rows[len(rows) // 2 :]
    width = layout.usual_width(lower) if lower else 0
    if width < 2:
        return 0
    sample = [cell for row in lower for cell in row[:_SCORED_CELLS]]
    split_badly = sum(bool(re.search(r"[\t;|]|,$|^,|,.*,", cell)) for cell in sample)
    quality = (sum(map(is_number, sample)) - split_badly) / len(sample)
    alike = sum(len(row) == width for row in lower) / len(lower)
    return alike * (2 + quality) - _SPACE_PENALTY * (separator == " ")


def _guess_header(
    rows: dict[int, Row], lower: list[Row], used: list[int], numeric: list[int]
) -> tuple[int | None, int]:
    """Return the index of the header, if there is one, and of the first row of data."""
    width, numbers = len(lower[0]), list(rows)
    samples = [[row[j] for j in numeric] for row in lower]

    def cells(number: int, columns: list[int] = numeric) -> list[str]:
        return [rows[number][j] for j in columns if j < len(rows[number])]

    def is_data(number: int) -> bool:
        return len(rows[number]) == width and balance(cells(number)) > 0

    def is_full(number: int) -> bool:
        return sum(bool(cell.strip()) for cell in cells(number, used)) > len(used) / 2

    def belongs(number: int) -> list[bool]:
        """Tell, for each word of a row, whether it resembles the cells below it, as data would."""
        below = [cells(n, used) for n in numbers if n > number and rows[n] != rows[number]]
        columns = zip(cells(number, used), *(r for r in below if len(r) == len(used)), strict=False)
        words = [(word, column) for word, *column in columns if balance([word]) < 0]
        repeating = [
            word in column for word, column in words if len(set(column)) <= len(column) / 2
        ]
        return repeating or [_shape(word) in map(_shape, column) for word, column in words]

    def is_names(number: int) -> bool:
        if numeric and balance(cells(number)):
            return balance(cells(number)) < 0
        return len(belongs(number)) > 2 and not any(belongs(number))

    # The data starts at the first run of three rows of numbers. A lone line such as "Version, 3"
    # above the header isn't such a run.
    runs = (
        n for i, n in enumerate(numbers) if is_full(n) and all(map(is_data, numbers[i : i + 3]))
    )
    first = next(runs, next(filter(is_data, numbers), None))
    above = [n for n in numbers if n < (first or 0)]
    header: int | None
    if first is None:  # The table is all words.
        top = next(filter(is_full, numbers), numbers[0])
        alike = belongs(top)
        is_sample = sum(alike) >= max(len(alike) / 2, 1) and any(
            cell in cells(n, used) for n in numbers if n > top for cell in cells(top, used) if cell
        )
        # Repeated names are headings that span several columns.
        is_groups = len(set(cells(top, used))) < len(used)
        top += is_groups and not is_sample and top + 1 in rows and is_names(top + 1)
        header, start = (None, top) if is_sample else (top, top + 1)
    elif titles := [n for n in above if is_full(n) and is_names(n)]:
        # Among rows of names, units and group headings, the names have the most distinct cells.
        header = max(titles, key=lambda n: len({cell.strip() for cell in rows[n]} - {""}))
        units = [n for n in above if balance(cells(n)) < 0 and not any(map(is_number, cells(n)))]
        start = max(titles + units) + 1
        if start == first and _is_axis(cells(first), samples):
            start += 1
    elif _are_numbered_names(cells(first), samples):
        header, start = first, first + 1
        # The names 0, 1, 2 are pandas's default, and need no warning.
        if [cell for cell in rows[first] if cell][:2] != ["0", "1"]:
            warn(f"Read row {first + 1}, {_quoted(rows[first])}, as names (see --header_row).")
    else:
        plain = not any("." in cell or "," in cell for row in samples for cell in row)
        if above and plain and len(rows[above[-1]]) == width / 2:
            raise DataError(
                f"Row {above[-1] + 1} has half as many cells as the rows below, as if commas were "
                "both separator and decimal mark. Save the file with semicolons, give "
                "--separator=';' if it has one column, or remove that row if it is a title."
            )
        whole = (n for n in numbers if len(rows[n]) == width)
        header, start = None, next(n for n in whole if is_data(n) or is_full(n))
        is_odd = len(numeric) > 2 and _are_whole(cells(start)) and _is_ordered(cells(start))
        if (is_odd and not any(map(_are_whole, samples))) or set(belongs(start)) == {False}:
            raise DataError(
                f"Row {start + 1}, {_quoted(rows[start])}, could be names or data. Say which: "
                f"--header_row={start + 1}, or --header_row=0 for data."
            )
    skipped = [
        n
        for n in numbers
        if n < start
        and n != header
        and (is_full(n) or balance(rows[n]) > 0 or (header is not None and n > header))
    ]
    if skipped:
        more = f" and {len(skipped) - 1} more" if len(skipped) > 1 else ""
        where = f"row {skipped[0] + 1}{more}"
        warn_left_out(where, rows[skipped[0]], "part of the header (see --header_row)")
    return header, start


def _shape(word: str) -> str:
    """Return a word's pattern of letters and digits: `S001` and `T27` both give `A0`."""
    return re.sub(r"[a-z]+", "a", re.sub("[A-Z]+", "A", re.sub(r"\d+", "0", word.strip())))


def _are_whole(row: Row) -> bool:
    return all(cell.strip().isdecimal() for cell in row)


def _values(row: Row) -> np.ndarray:
    try:
        return np.array([float(cell.replace(",", ".")) for cell in row])
    except ValueError:
        return np.full(len(row), np.nan)


def _is_ordered(row: Row) -> bool:
    steps = np.diff(_values(row))
    return bool((steps > 0).all() or (steps < 0).all())


def _is_even(row: Row) -> bool:
    steps = np.diff(_values(row))
    return _is_ordered(row) and bool(np.allclose(steps, steps[0], rtol=0.01, atol=0))


def _only_numbers(first: Row, others: Sequence[Row]) -> tuple[Row, list[Row]]:
    """Keep the columns in which the first row has a number."""
    places = [j for j, cell in enumerate(first) if is_number(cell)]
    return [first[j] for j in places], [[row[j] for j in places] for row in others]


def _are_numbered_names(first: Row, others: Sequence[Row]) -> bool:
    """Tell whether a row of numbers is a header: pandas's 0, 1, 2, or years, or wavelengths."""

    def counts(row: Row) -> bool:
        return _are_whole(row) and bool((np.diff(_values(row)) == 1).all())

    has_word = any(balance([cell]) < 0 for cell in first)  # such as a target beside a spectrum
    first, others = _only_numbers(first, others)
    if len(first) < 2:
        return False
    if all(cell.strip()[-1:].isalpha() for cell in first):  # such as 400nm
        return not any(cell.strip()[-1:].isalpha() and is_number(cell) for cell in others[-1])
    whole = all(map(_are_whole, others))
    if counts(first) and (
        len(first) >= _SURE_SERIES or not whole or has_word or 1900 < int(first[0]) < 2100
    ):
        return not any(map(counts, others))
    if _is_axis(first, others) or (has_word and len(first) >= 3 and _is_even(first)):
        return True
    return len(first) >= _SURE_ORDER and _is_ordered(first) and not any(map(_is_ordered, others))


def _is_axis(first: Row, others: Sequence[Row]) -> bool:
    """Tell whether a row holds wavelengths, times or the like, beyond what chance would give."""
    first, others = _only_numbers(first, others)
    if min(len(first), len(others)) < _SURE_SERIES or not _is_ordered(first):
        return False
    values, rest = _values(first), np.array([_values(row) for row in others])
    low, high = np.fmin.reduce(rest), np.fmax.reduce(rest)
    apart = np.mean((values > 2 * high - low) | (values < 2 * low - high)) > 0.8
    even = _is_even(first) and not any(map(_is_even, others))
    return bool(even or apart) if len(first) >= _SURE_ORDER else bool(even and apart)
