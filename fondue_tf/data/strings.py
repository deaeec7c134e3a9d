"""Comparing what people type, and writing it back as text."""

import decimal
import re
import string
import unicodedata
from collections.abc import Sequence

# Among numbers these are missing, and among words they are answers. The dots are Stata's and SAS's.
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
# A sign before a number and its unit, a telephone number, or signs alone are nothing to run.
_INERT = re.compile(
    r"(?i)\s*[+-]+\s*([$€£¥]?[\d.,][\d\s.,'()]*(e[+-]?\d+)?\s?([^\W\d_]|[%‰°$€£¥/])*|inf(inity)?|nan)?\s*"
)
_GUARD = re.compile(f"^'(?= *{_FORMULA})")


def as_cell(text: str) -> str:
    """Text for a CSV. What a spreadsheet would run as a formula gets an apostrophe in front."""
    runs = re.match(f" *{_FORMULA}", text) and not _INERT.fullmatch(text)
    return f"'{text}" if runs else text


def normalize(text: str, *, as_name: bool = False) -> str:
    """Text without the differences of case, width, spacing and accents' form that mean nothing.

    In the name of a column, spaces and underscores mean nothing either. Nor does the apostrophe
    that `as_cell` adds, so that a file of ours can be read again.
    """
    text = _GUARD.sub("", text)
    words = unicodedata.normalize("NFKC", text).replace("−", "-").casefold().split()
    return "".join(words).replace("_", "") if as_name else " ".join(words)


def category_key(text: str) -> tuple:
    """What makes two cells one category, and orders them. `South.` is `south`, and `2.0` is `2`."""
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
