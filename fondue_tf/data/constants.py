"""Noticing a change in a column that was constant in training, and so is no input of the model."""

import numpy as np

from fondue_tf.data.numbers import is_number, possible_values
from fondue_tf.data.strings import MISSING_VALUES, category_key, missing_among
from fondue_tf.data.table import Table


def changed_columns(table: Table) -> np.ndarray:
    """Return, for each row, the name of the first constant column that has changed, or "".

    An absent column or a missing value is no change.
    """
    changed = np.full(len(table.grid), "", object)
    for name, value in reversed(table.spec.constants.items()):
        if name not in table.cells:
            continue
        column = table.cells[name]
        cells, index = column.distinct
        usual = MISSING_VALUES if is_number(value) else missing_among(cells)
        marks = table.spec.marks_of_missing(name)
        keys = set(map(category_key, (value, *usual, *marks)))
        numbers = set().union(*map(possible_values, (value, *marks)))
        is_same = [
            bool(keys & {category_key(cell), category_key(word)} or numbers & possible_values(cell))
            for cell, word in zip(cells, column.words, strict=True)
        ]
        changed[~np.array(is_same, bool)[index]] = name
    return changed
