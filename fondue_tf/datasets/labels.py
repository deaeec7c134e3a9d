"""The labels that `--label` names."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fondue_tf.datasets.dataset import Dataset
from fondue_tf.datasets.loading import has_column_names, load_data
from fondue_tf.errors import DataError

_LAYOUT = ("separator", "decimal", "encoding", "header_row", "sheet", "na_values")


def labels_of(source: Any, data: Dataset, label: str, options: Mapping[str, Any]) -> np.ndarray:
    """A column of the table that `data` was read from, or one of each row's own labels."""
    if has_column_names(source):
        if options.get("missing") == "drop":
            raise DataError("--label needs every row of the table. Leave out --missing=drop.")
        layout = {name: value for name, value in options.items() if name in _LAYOUT}
        return load_data(source, columns=[label], **layout).inputs[:, 0]
    own = np.empty((len(data), 0)) if data.labels is None else data.labels.reshape(len(data), -1)
    if not label.isdecimal() or int(label) >= own.shape[1]:
        raise DataError(
            f"Each row of {data.name} has {own.shape[1]} labels, and --label is {label!r}. Give "
            "the position of one, counting from 0."
        )
    return own[:, int(label)]
