"""Comparing what people type."""

import unicodedata


def tidy(text: str, *, as_name: bool = False) -> str:
    """Text without the differences of case, width, spacing and accents' form that mean nothing.

    In the name of a column, spaces and underscores mean nothing either.
    """
    words = unicodedata.normalize("NFKC", text).replace("−", "-").casefold().split()
    return "".join(words).replace("_", "") if as_name else " ".join(words)


def category_key(text: str) -> str:
    """What makes two cells one category. `South.` is `south`."""
    return tidy(text).removesuffix(".")
