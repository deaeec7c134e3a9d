"""The labels that `--label` names."""

from typing import Any

import numpy as np

from fondue_tf.datasets.dataset import Dataset
from fondue_tf.datasets.loading import has_column_names, read_table
from fondue_tf.datasets.options import ReadOptions
from fondue_tf.errors import DataError


def labels_of(source: Any, data: Dataset, label: str, given: ReadOptions) -> np.ndarray:
    """Return a column of the table that `data` was read from, or one of each row's own labels."""
    if has_column_names(source):
        from fondue_tf.datasets.tables import assembly, selection

        table = read_table(source, given)
        only = ReadOptions(columns=[label], decimal=given.decimal, na_values=given.na_values)
        selection.find([label], table.columns, "--label names")
        (feature,), _ = assembly.read_features(selection.select(table.columns, only), only)
        return feature.values if data.positions is None else feature.values[data.positions]
    own = np.empty((len(data), 0)) if data.labels is None else data.labels.reshape(len(data), -1)
    if not label.isdecimal() or int(label) >= own.shape[1]:
        raise DataError(
            f"Each row of {data.name} has {own.shape[1]} labels, and --label is {label!r}. Give "
            "the position of one, counting from 0."
        )
    return own[:, int(label)]
