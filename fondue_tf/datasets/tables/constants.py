"""Noticing a change in a column that was constant in training, and so is no input of the model."""

from collections.abc import Mapping, Sequence

import numpy as np

from fondue_tf.data.strings import category_key, normalize
from fondue_tf.datasets.tables import parsing
from fondue_tf.datasets.tables.parsing import RawColumn


def changed_columns(
    columns: Sequence[RawColumn], constants: Mapping[str, str], na_values: Sequence[str]
) -> np.ndarray:
    """Name for each row the first constant column that has another value now, or give "".

    An absent column or a missing value is no change.
    """
    exact = {column.name: column for column in columns}
    loose = {normalize(column.name, as_name=True): column for column in columns}
    changed = np.full(columns[0].size, "", object)
    for name, value in reversed(list(constants.items())):
        if column := exact.get(name) or loose.get(normalize(name, as_name=True)):
            found, index = parsing.distinct(column.cells())
            missing = (
                parsing.MISSING_VALUES if parsing.is_number(value) else parsing.missing_among(found)
            )
            words = {*map(category_key, (value, *missing, *na_values))}
            numbers = set().union(*map(parsing.possible_values, (value, *na_values)))
            same = [category_key(c) in words or parsing.possible_values(c) & numbers for c in found]
            changed[~np.array(same, bool)[index]] = name
    return changed
