"""DataFrames, whose columns have types already."""

import re

import numpy as np
import pandas as pd

from fondue_tf.data.options import TABLE, ReadOptions
from fondue_tf.datasets.tables.parsing import RawColumn, Table, as_text
from fondue_tf.errors import DataError
from fondue_tf.readers.arrays import check_shape


def from_frame(frame: pd.DataFrame, options: ReadOptions, name: str = "DataFrame") -> Table:
    """Read a DataFrame. Its index names the rows, unless a column does."""
    options.allow(name, *TABLE)
    check_shape(frame.shape)
    if frame.empty:
        raise DataError(f"{name} is empty (shape {frame.shape}). Give one row for each datum.")
    if options.id_column and options.id_column in frame.index.names:
        frame = frame.reset_index()
    index = frame.index.to_flat_index()
    default = index.equals(pd.RangeIndex(len(frame))) and index.name is None
    ids = None if default else (str(index.name or "index"), index.to_numpy())
    return Table(columns_of(frame), name, ids, frame=frame)


def columns_of(frame: pd.DataFrame) -> list[RawColumn]:
    """Return a DataFrame's columns, as numbers where they are, and otherwise as text."""
    return [_column(str(label), series) for label, series in frame.items()]


def _column(name: str, series: pd.Series) -> RawColumn:
    column = RawColumn(name, named=not re.fullmatch(r"Unnamed: \d+", name))
    column.is_categorical = isinstance(series.dtype, pd.CategoricalDtype)
    kind = column.type = series.dtype.kind
    if kind in "biuf":
        whole = kind in "iu" and not series.hasnans
        column.numbers = series.to_numpy() if whole else series.to_numpy(float, na_value=np.nan)
    if kind not in "biuf" or (kind in "iu" and series.hasnans):  # An id must keep every digit.
        column.text = as_text(series)
    return column
