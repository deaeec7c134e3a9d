"""Comparing what people type, and writing it back as text."""

import decimal
import re
import unicodedata
from collections.abc import Sequence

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
