"""Comparing what people type, and writing it back as text."""

import decimal
import re
import string
import unicodedata
from collections.abc import Sequence

# Words that mark a missing value in a numeric column, but are real answers in a categorical one.
# The codes .a to .z and ._ are the missing values of Stata and SAS.
NO_ANSWER = frozenset([
    "none", "missing", "unknown", "refused", "don't know", "dk", "no answer", "not applicable",
    "prefer not to say", *(f".{letter}" for letter in string.ascii_lowercase + "_"),
])  # fmt: skip
MISSING_VALUES = frozenset([
    "", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "<na>", "\\n", "?", ".", "-",
    "--", "–", "—", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!",
    *NO_ANSWER,
])  # fmt: skip

CURRENCIES = frozenset("$€£¥")

_FORMULA = r"[=+\-@\t\r]"
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?")
# Cells that start with a sign but are harmless in a spreadsheet: a signed number with its unit, a
# telephone number, or signs alone.
_INERT = re.compile(
    r"(?i)\s*[+-]+\s*([$€£¥]?[\d.,][\d\s.,'()]*(e[+-]?\d+)?\s?([^\W\d_]|[%‰°$€£¥/])*|inf(inity)?|nan)?\s*"
)
_GUARD = re.compile(f"^'(?= *{_FORMULA})")


def as_cell(text: str) -> str:
    """Text for a CSV. What a spreadsheet would run as a formula gets an apostrophe in front."""
    runs = re.match(f" *{_FORMULA}", text) and not _INERT.fullmatch(text)
    return f"'{text}" if runs else text


def normalize(text: str, *, as_name: bool = False) -> str:
    """Return text with its case, spacing and Unicode form normalised, for comparison.

    With `as_name`, for a column's name, spaces and underscores are removed too. The apostrophe that
    `as_cell` adds is always removed, so that the files we write can be read back.
    """
    text = _GUARD.sub("", text)
    words = unicodedata.normalize("NFKC", text).replace("−", "-").casefold().split()
    return "".join(words).replace("_", "") if as_name else " ".join(words)


def category_key(text: str) -> tuple:
    """Return the key that matches and sorts categories: `South.` is `south`, and `2.0` is `2`."""
    key = normalize(text).removesuffix(".")
    return (0, decimal.Decimal(key)) if _NUMBER.fullmatch(key) else (1, key)


def match_levels(cells: Sequence[str], levels: Sequence[str]) -> list[int | None]:
    """Return the position of each cell among known categories, or None where it isn't one.

    The exact spelling counts first, and then `category_key`.
    """
    exact = {level: code for code, level in enumerate(levels)}
    loose: dict[tuple, int | None] = {}
    for code, key in enumerate(map(category_key, levels)):
        loose[key] = None if key in loose else code
    return [exact.get(cell.strip(), loose.get(category_key(cell))) for cell in cells]


def missing_among(cells: Sequence[str]) -> frozenset[str]:
    """Return what marks a missing value in a category with these cells."""
    grades = {"-", "--"} if "+" in cells else set()
    return MISSING_VALUES - NO_ANSWER - grades


def spell(number: float) -> str:
    """Write a number in full, without a needless `.0`."""
    return repr(float(number)).removesuffix(".0")
