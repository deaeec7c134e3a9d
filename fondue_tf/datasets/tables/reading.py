"""Deciding whether each chosen column holds numbers or categories, and reading it so."""

import collections
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fondue_tf.data.options import ReadOptions
from fondue_tf.data.strings import category_key, normalize
from fondue_tf.datasets.tables import parsing, screening
from fondue_tf.datasets.tables.features import Feature, read_category, read_values, read_with_levels
from fondue_tf.datasets.tables.parsing import RawColumn
from fondue_tf.datasets.tables.selection import Selection, find
from fondue_tf.errors import DataError, listing, warn
from fondue_tf.records import limits


def read_features(
    chosen: Selection, options: ReadOptions, separator: str | None = None
) -> tuple[list[Feature], list[Feature]]:
    """Read the chosen inputs and covariates as numbers, each by its kind."""
    columns, kinds = chosen.inputs + chosen.covariates, dict(chosen.kinds)
    everywhere, own = (
        frozenset(map(normalize, options.na_values or ())),
        collections.defaultdict(set),
    )
    for name, _, value in (item.rpartition(":") for item in options.na_values or ()):
        own[normalize(name, as_name=True)].add(normalize(value))
    for column in columns:
        column.na_values = everywhere | own[normalize(column.name, as_name=True)]
        if column.is_categorical and not options.trained:
            kinds.setdefault(column.name, "category")
    numeric = [
        c for c in columns if kinds.get(c.name) != "category" and c.name not in chosen.levels
    ]
    parsing.read_numbers(numeric, options.decimal, separator)

    def read(column: RawColumn, is_covariate: bool) -> Feature:
        if known := chosen.levels.get(column.name):
            return read_with_levels(column, known)
        kind = kinds.get(column.name)
        if column.numbers is not None and kind != "category":
            feature = read_values(column)
            if kind or options.trained or not screening.is_numbered(feature, is_covariate):
                return feature
        feature = read_category(column, ["na"] * _is_na_a_code(column, chosen))
        if feature.levels and kind in ("real", "ordered"):
            raise DataError(
                f"--kinds makes {column.name!r} {kind}, but it holds text such as "
                f"{feature.levels[-1]!r}. Write its values as numbers, or make it a category."
            )
        return feature

    return [read(c, False) for c in chosen.inputs], [read(c, True) for c in chosen.covariates]


def read_labels(columns: list[RawColumn], name: str, options: ReadOptions) -> np.ndarray:
    """Return the text of a column of classes, with NaN where it is missing."""
    column = find([name], columns, "--label names")[0]
    column.na_values = frozenset(map(normalize, options.na_values or ()))
    feature = read_category(column)
    codes = np.nan_to_num(feature.values, nan=-1).astype(int)
    return np.array([*feature.levels, np.nan], object)[codes]


def _is_na_a_code(column: RawColumn, chosen: Selection) -> bool:
    """Tell Namibia or North America from a missing value, by how the table marks those."""

    def has(each: RawColumn, cell: str) -> bool:
        return pc.index(each.cells(), pa.scalar(cell)).as_py() >= 0

    def has_two_letters(each: RawColumn) -> bool:
        cells = {cell.strip() for cell in pc.unique(each.cells()).to_pylist()} - {"", "NA"}
        return bool(cells) and all(re.fullmatch("[A-Z]{2}", cell) for cell in cells)

    if column.is_categorical or "na" in column.na_values or not has(column, "NA"):
        return False
    if not has_two_letters(column):
        return False
    if column.name in chosen.included or has(column, ""):
        return True
    others = chosen.inputs + chosen.covariates
    if any(has(other, "NA") and not has_two_letters(other) for other in others):
        return False
    if any(has(other, "") for other in others):
        return True
    raise DataError(
        f"Column {column.name!r} has NA among other codes of two letters. If that marks a missing "
        f"value, pass --na_values=NA. If it is a code, pass --include={column.name}."
    )


def check_feature(
    feature: Feature, options: ReadOptions, most: int = limits.MAX_CATEGORIES
) -> None:
    """Refuse infinity and over `most` categories, and say which spellings are one category."""
    name, levels = feature.name, feature.levels
    if feature.merged:
        pairs = listing([f"{cell!r} as {level!r}" for cell, level in feature.merged])
        warn(
            f"In column {name!r}, read similar spellings as one category{{cells}}. If they are "
            "different categories, rename them.",
            cells=f": {pairs}",
        )
    if levels and not options.trained:
        remedy = "Leave it out, or group its values."
        limits.check_limit(len(levels), most, f"values in {name!r}", remedy)
        if len(set(map(category_key, levels))) < len(levels) and not feature.column.is_categorical:
            warn(
                f"In column {name!r}, read similar spellings as different categories{{cells}}. If "
                "they are one, spell them alike.",
                cells=f": {listing(list(map(repr, levels)))}",
            )
    if (infinite := np.isinf(feature.values)).any():
        raise DataError(
            f"Column {name!r} has infinity in data row {infinite.argmax() + 1}. Correct it, or "
            "read it as a missing value with --na_values=inf,-inf."
        )


def check_covariate(feature: Feature, options: ReadOptions) -> None:
    """Check a covariate, which may have any number of batches if each has a few rows."""
    check_feature(feature, options, max(limits.MAX_CATEGORIES, len(feature.values) // 2))
