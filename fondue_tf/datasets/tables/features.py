"""Turning a column into numbers: its own values, or a code for each category."""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fondue_tf.datasets.strings import category_key, match_levels, normalize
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
        return self.levels[int(value)] if self.levels else _spell(value)


def read_feature(column: RawColumn, na_values: frozenset[str]) -> Feature:
    """Read a column as numbers if it holds them, and otherwise as a category."""
    if column.numbers is not None:
        values = column.numbers.astype(float, copy=False)
        for code in na_values:  # -9999 also stands for -9999.0
            with contextlib.suppress(ValueError):
                values = np.where(values == float(code), np.nan, values)
        return Feature(column, values)
    found, index = parsing.distinct(column.text)
    found = [cell.strip() for cell in found]
    words = list(map(normalize, found))
    missing = parsing.missing_among(words) | na_values
    keys = ["" if word in missing else category_key(word) for word in words]
    if len(set(keys) - {""}) == 1:  # The genotypes AA, Aa and aa are not one constant.
        keys = [key and cell for key, cell in zip(keys, found, strict=True)]
    spellings = dict(zip(reversed(keys), reversed(found), strict=True))
    codes = {key: code for code, key in enumerate(sorted(set(keys) - {""}))}
    values = np.array([codes.get(key, np.nan) for key in keys], float)[index]
    pairs = ((cell, spellings[key]) for key, cell in zip(keys, found, strict=True) if key)
    merged = tuple(dict.fromkeys(pair for pair in pairs if pair[0] != pair[1]))
    return Feature(column, values, tuple(spellings[key] for key in codes), merged)


def as_category(feature: Feature) -> Feature:
    """Make each distinct number of a column a category, in rising order."""
    if feature.levels:
        return feature
    numbers = np.unique(feature.values[~np.isnan(feature.values)])
    codes = np.where(np.isnan(feature.values), np.nan, np.searchsorted(numbers, feature.values))
    return Feature(feature.column, codes, tuple(map(_spell, numbers)))


def read_with_levels(column: RawColumn, known: Sequence[str], na_values: frozenset[str]) -> Feature:
    """Read a category with the codes that a model knows. Unseen values get the next codes."""
    if column.text is None:
        numbers, index = np.unique(read_feature(column, na_values).values, return_inverse=True)
        found = ["" if np.isnan(number) else _spell(number) for number in numbers]
    else:
        found, index = parsing.distinct(column.text)
    missing = parsing.MISSING_VALUES | na_values
    levels, unseen, codes = list(known), dict[str, int](), []
    for cell, code in zip(found, match_levels(found, known), strict=True):
        if code is None and normalize(cell) not in missing:
            code = unseen.setdefault(category_key(cell), len(levels))
            if code == len(levels):
                levels.append(cell.strip())
        codes.append(np.nan if code is None else code)
    return Feature(column, np.array(codes, float)[index], tuple(levels))


def _spell(number: float) -> str:
    return repr(float(number)).removesuffix(".0")
