"""Turning a `Dataset` back into a grid, so that another spec can read it."""

from collections.abc import Iterator

import numpy as np

from fondue_tf.data.column_spec import ColumnSpec
from fondue_tf.data.dataset import Dataset
from fondue_tf.data.grid import Grid, GridColumn, as_text


def grid_of(data: Dataset) -> Grid:
    """Return a dataset's inputs, its covariates and the columns that it set aside, as cells."""
    columns = {}
    for name, values in data.aside.items():
        if values.dtype.kind == "f":
            columns[name] = GridColumn(name, numbers=values)
        else:
            columns[name] = GridColumn(name, as_text(values.astype(str).tolist()))
    for part in filter(None, (data, data.covariates)):
        columns |= {column.name: column for column in _columns_of(part)}
    return Grid(list(columns.values()), data.name)


def _columns_of(data: Dataset) -> Iterator[GridColumn]:
    for place, name in enumerate(data.columns or ()):
        numbers = np.asarray(data.inputs[:, place], float)
        spec = data.spec and data.spec.get(name)
        if levels := data.categories.get(name):
            known = np.where(numbers >= 0, numbers, np.nan)
            yield GridColumn(name, as_text(ColumnSpec.plain(name, levels).as_words(known)))
        elif spec and spec.in_words:
            yield GridColumn(name, as_text(spec.as_words(numbers)))
        else:
            censored = None if data.censored is None else data.censored[:, place]
            unit = (spec and spec.format.unit) or None
            yield GridColumn(name, numbers=numbers, censored=censored, unit=unit)
