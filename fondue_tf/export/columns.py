"""A table's inputs in an ONNX graph. Each is read by its `ColumnSpec`, just as `encode` does."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from fondue_tf.data.column_spec import ColumnSpec
from fondue_tf.data.privacy import RARE
from fondue_tf.data.strings import MISSING_VALUES, category_key, normalize, spell
from fondue_tf.data.table_spec import TableSpec
from fondue_tf.export.graph import Graph, Value

_SPACE = r"[\s\p{Z}]"
_UNMATCHED = -1


def read(graph: Graph, spec: TableSpec, name: str, input_name: str, unknown: float) -> Value:
    """Declare a column's input, and return its numbers or codes, with NaN for what is missing.

    A category that the spec doesn't name gets the code `unknown`.
    """
    column = spec[name]
    missing = spec.marks_of_missing(name)
    if column.holds_words:
        places = _places(graph, graph.input(input_name, object), column, missing)
        is_unmatched = places.equals(_UNMATCHED)
        graph.unmatched[input_name] = is_unmatched
        if column.is_category:
            return places.unless(is_unmatched, unknown if unknown >= 0 else np.nan)
        steps = places.filled(_UNMATCHED).astype(np.int64)
        numbers = steps.look_up([*column.codes, np.nan])
    else:
        numbers = graph.input(input_name, float)
    for code in column.numbers_missing(missing):
        numbers = numbers.unless(numbers.equals(code), np.nan)
    return numbers


def _places(graph: Graph, cells: Value, column: ColumnSpec, missing: frozenset[str]) -> Value:
    """Return each cell's position among the levels, NaN if it is missing, or `_UNMATCHED`."""
    named = {place: level for place, level in enumerate(column.levels) if level != RARE}
    keys = [category_key(level) for level in column.levels]
    # Each pattern overrules those before it.
    patterns: list[tuple[str, float]] = [(_any_spelling(MISSING_VALUES), np.nan)]
    for place, code in enumerate(column.codes):
        if code is not None:
            patterns.append((_any_spelling([spell(code)]), place))
    for place, level in named.items():
        if keys.count(keys[place]) > 1:  # AA, Aa and aa are three levels.
            patterns.append((f"{_SPACE}*{_escape(level)}{_SPACE}*", place))
        else:
            others = [cell for cell, at in column.spellings if at == place]
            patterns.append((_any_spelling([level, *others]), place))
    if missing:
        patterns.append((_any_spelling(missing), np.nan))
    places = graph.constant(_UNMATCHED, float)
    for pattern, result in patterns:
        places = places.unless(cells.matches(pattern), result)
    return places


def _any_spelling(words: Iterable[str]) -> str:
    """Return a pattern for some words in any case and spacing, as `category_key` compares them."""
    forms = set()
    for word in words:
        is_text, key = category_key(word)
        if not is_text:
            forms.add(_any_digits(f"{key:f}"))
        for form in (word, normalize(word), unicodedata.normalize("NFD", word)):
            forms.add(f"{_SPACE}+".join(map(_escape, form.strip().removesuffix(".").split())))
    return rf"(?i){_SPACE}*'?(?:{'|'.join(sorted(forms))})\.?{_SPACE}*"


def _any_digits(number: str) -> str:
    """Return a pattern for a number with any zeros before it or at the end of its fraction."""
    whole, _, fraction = number.lstrip("+-").partition(".")
    sign = "[-−]" if number.startswith("-") else r"\+?"
    whole, fraction = whole.lstrip("0"), fraction.rstrip("0")
    if fraction:
        return rf"{sign}0*{whole}\.{fraction}0*"
    return rf"{sign}0*{whole or '0'}(?:\.0*)?"


def _escape(text: str) -> str:
    """Escape text for RE2, which takes a backslash only before ASCII's punctuation."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", text)
