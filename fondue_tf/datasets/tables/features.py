"""Turning a column into numbers: its own values, or a code for each category."""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fondue_tf.data.strings import category_key, match_levels, normalize
from fondue_tf.datasets.tables import parsing
from fondue_tf.datasets.tables.parsing import RawColumn


class Feature(NamedTuple):
    """A column as numbers. The numbers of a category are positions among its `levels`.

    Attributes:
        merged: Pairs of spellings that were read as one category.
    """

    column: RawColumn
    values: np.ndarray
    levels: tuple[str, ...] = ()
    merged: tuple[tuple[str, str], ...] = ()

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def present(self) -> np.ndarray:
        """The finite values."""
        finite = np.isfinite(self.values)
        return self.values if finite.all() else self.values[finite]

    @property
    def first(self) -> str:
        """The first value, as text."""
        value = self.present[0]
        return self.levels[int(value)] if self.levels else repr(float(value)).removesuffix(".0")


def read_values(column: RawColumn) -> Feature:
    """Read a column of numbers."""
    assert column.numbers is not None
    values = column.numbers.astype(float, copy=False)
    for code in column.na_values:  # -9999 also stands for -9999.0
        with contextlib.suppress(ValueError):
            values = np.where(np.isclose(values, float(code), 1e-14, 0), np.nan, values)
    return Feature(column, values)


def read_category(column: RawColumn, not_missing: Sequence[str] = ()) -> Feature:
    """Give each distinct cell a code: numbers in rising order, and then words."""
    found, index = parsing.distinct(column.cells())
    found = [cell.strip() for cell in found]
    usual = {""} if column.is_categorical else parsing.missing_among(found) - set(not_missing)
    missing = set(map(category_key, column.na_values))
    keys = [
        None if normalize(cell) in usual or (key := category_key(cell)) in missing else key
        for cell in found
    ]
    # The genotypes AA, Aa and aa are not one constant, and a categorical's labels are all meant.
    if column.is_categorical or len(set(keys) - {None}) == 1:
        keys = [key and (*key, cell) for key, cell in zip(keys, found, strict=True)]
    spellings = dict(zip(reversed(keys), reversed(found), strict=True))
    codes = {key: code for code, key in enumerate(sorted(filter(None, spellings)))}
    values = np.array([codes[key] if key else np.nan for key in keys], float)[index]
    pairs = ((cell, spellings[key]) for key, cell in zip(keys, found, strict=True) if key)
    merged = tuple(dict.fromkeys(pair for pair in pairs if pair[0] != pair[1]))
    return Feature(column, values, tuple(spellings[key] for key in codes), merged)


def read_with_levels(column: RawColumn, known: Sequence[str]) -> Feature:
    """Read a category with the codes that a model knows. Unseen values get the next codes."""
    found, index = parsing.distinct(column.cells())
    missing = set(map(category_key, parsing.MISSING_VALUES | column.na_values))
    levels, unseen, codes = list(known), dict[tuple, int](), []
    for cell, code in zip(found, match_levels(found, known), strict=True):
        if code is None and category_key(cell) not in missing:
            code = unseen.setdefault(category_key(cell), len(levels))
            if code == len(levels):
                levels.append(cell.strip())
        codes.append(np.nan if code is None else code)
    return Feature(column, np.array(codes, float)[index], tuple(levels))
