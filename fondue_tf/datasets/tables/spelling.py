"""How a column writes its numbers, so that new ones can be written the same way."""

import re

import numpy as np

from fondue_tf.datasets.tables.parsing import RawColumn

_PARTS = re.compile(
    r"(?s)(?:'(?=[-+]))?[<>≤≥= ]*(.*?)([.,]?\d(?:.*?\d)??)(e[-+]?\d+)?(\D*|\D+[23])", re.I
)
_GLANCE = 10_000  # rows


def spelling_of(column: RawColumn, values: np.ndarray) -> tuple[str, ...]:
    """Return a column's words for 0 and 1, or else the five parts that `spell` needs.

    They are what surrounds a positive and a negative number, its format, the decimal mark followed
    by the mark between thousands, and what to strip from the end of a fraction.
    """
    start = int(np.argmax(np.abs(values) > 0))  # A column may begin with gaps or zeros.
    some = values[start : start + _GLANCE]
    sizes = np.nan_to_num(np.abs(some))
    picks = ((sizes % 1 > 0, 12), (sizes > 0, 6), (some < 0, 1), (np.abs(some) == sizes.max(), 1))
    rows = start + np.concatenate([np.flatnonzero(pick)[:count] for pick, count in picks])
    own = values[rows].tolist() if column.text is None else column.text.take(rows).to_pylist()
    cells = [cell.strip() if column.text else repr(cell).removesuffix(".0") for cell in own]
    if column.type == "b" or (cells and cells[0].lower() in ("true", "false")):
        case = str.upper if cells[:1] in (["TRUE"], ["FALSE"]) else str.title
        return ("false", "true") if cells and cells[0].islower() else (case("false"), case("true"))
    found = {cell: m for cell in cells if (m := _PARTS.fullmatch(cell))}
    around, mark = {False: "{}", True: "-{}"}, column.mark
    for cell, value in zip(reversed(cells), values[rows[::-1]], strict=True):
        if match := found.get(cell):
            around[bool(value < 0)] = f"{match[1]}{{}}{match[4]}"
    if not (some < 0).any():
        around[True] = "-" + around[False].removeprefix("+")
    parts = [match[2].partition(mark) for match in found.values()]
    decimals = {len(fraction) for _, _, fraction in parts}
    group = next(iter(re.findall(r"\D", "".join(whole for whole, _, _ in parts))), "")
    exponents = [match[3] for match in found.values() if match[3]]
    if not found or 0 < len(exponents) < len(found) or (sizes.max() > 2**62 and not exponents):
        form = ".7g"
    elif exponents:
        form = f".{max(decimals)}{exponents[0][0]}"
    else:
        padded = [len(whole) for whole, _, _ in parts if re.match(r"0\d", whole)]
        width = f"0{padded[0] + max(decimals) + bool(max(decimals))}" if padded else ""
        form = f"{width}{',' * bool(group)}.{max(decimals)}f"
    is_trimmed = len(decimals) > 1 and not exponents
    return around[False], around[True], form, mark + group, "0" * is_trimmed


def spell(numbers: np.ndarray, spelling: tuple[str, ...]) -> list[str]:
    """Write numbers as a column does. A missing one is empty.

    >>> spell(np.array([1234.5, -0.1499, -0.001]), ("{} €", "({} €)", ",.2f", ",.", ""))
    ['1.234,50 €', '(0,15 €)', '0,00 €']
    """
    if len(spelling) == 2:
        return [spelling[number > 0.5] if number == number else "" for number in numbers.tolist()]
    *around, form, marks, trimmed = spelling
    table, cells = str.maketrans(".,"[: len(marks)], marks), []
    for number in numbers.tolist():
        digits = format(abs(number), form)
        digits = digits.rstrip(trimmed).rstrip(".") if trimmed and "." in digits else digits
        cell = around[number < 0 and bool(digits.strip("0."))].replace(
            "{}", digits.translate(table)
        )
        cells.append(cell if number == number else "")
    return cells


def rounded(numbers: np.ndarray, spelling: tuple[str, ...]) -> np.ndarray:
    """Return numbers with a column's precision and type, for a file that has types."""
    if len(spelling) == 2:
        return numbers > 0.5
    form = spelling[2].replace(",", "")
    values = np.array([float(format(number, form)) for number in numbers.tolist()])
    return np.nan_to_num(values).astype(np.int64) if form.endswith(".0f") else values
