"""DataFrames, whose columns have types already."""

import decimal
import numbers
import re

import numpy as np
import pandas as pd
import pyarrow as pa

from fondue_tf.data.grid import Grid, GridColumn
from fondue_tf.data.options import TABLE, ReadOptions
from fondue_tf.errors import DataError
from fondue_tf.readers.arrays import check_shape

_DATES = ("date", "datetime", "datetime64", "period")
_WITH_NUMBERS = ("mixed", "mixed-integer", "mixed-integer-float", "floating", "integer", "decimal")


def from_frame(frame: pd.DataFrame, options: ReadOptions, name: str = "DataFrame") -> Grid:
    """Read a DataFrame. Its index names the rows, unless a column does."""
    options.allow(name, *TABLE)
    check_shape(frame.shape)
    if frame.empty:
        raise DataError(f"{name} is empty (shape {frame.shape}). Give one row for each datum.")
    if options.id_column and options.id_column in frame.index.names:
        frame = frame.reset_index(options.id_column, drop=options.id_column in frame)
    return Grid(columns_of(frame), name, _levels_of(frame.index), frame=frame)


def columns_of(frame: pd.DataFrame) -> list[GridColumn]:
    """Return a DataFrame's columns, as numbers where they are, and otherwise as text."""
    return [_column(str(label), series) for label, series in frame.items()]


def _levels_of(index: pd.Index) -> dict[str, np.ndarray]:
    """Return each level of an index by name, or nothing if it only counts the rows from 0."""
    if index.nlevels == 1:
        is_default = index.name is None and index.equals(pd.RangeIndex(len(index)))
        return {} if is_default else {str(index.name or "index"): index.to_numpy()}
    return {
        str(name or f"level_{level}"): index.get_level_values(level).to_numpy()
        for level, name in enumerate(index.names)
    }


def _column(name: str, series: pd.Series) -> GridColumn:
    header = "" if re.fullmatch(r"Unnamed: \d+", name) else name
    column = GridColumn(name, header=header, type=series.dtype.kind)
    if column.type in "biuf":
        is_whole = column.type in "iu" and not series.hasnans
        column.numbers = series.to_numpy() if is_whole else series.to_numpy(float, na_value=np.nan)
        if column.type in "iu" and series.hasnans:  # An id must keep every digit.
            column.text = _as_text(series)
        return column
    if isinstance(series.dtype, pd.CategoricalDtype):
        column.levels = tuple(_as_text(pd.Series(series.cat.categories)).to_pylist())
        column.measure = "ordinal" if series.cat.ordered else "nominal"
    elif (vectors := _as_vectors(series)) is not None:
        column.vectors = vectors
        return column
    elif (held := pd.api.types.infer_dtype(series)) in _DATES:
        column.type = "M"
    elif held in _WITH_NUMBERS:
        column.numbers = np.array([float(c) if _is_number(c) else np.nan for c in series])
    column.text = _as_text(series)
    return column


def _is_number(cell: object) -> bool:
    return isinstance(cell, numbers.Real | decimal.Decimal) and not isinstance(cell, bool)


def _as_text(series: pd.Series) -> pa.ChunkedArray:
    """Return a column as cells, with missing values empty."""
    if pd.api.types.infer_dtype(series) == "bytes":  # They may be a picture or a hash.
        series = series.str.decode("utf-8", "backslashreplace")
    text = pa.array(series.astype("string[pyarrow]").fillna(""))
    return pa.chunked_array(text if isinstance(text, pa.ChunkedArray) else [text]).cast(pa.string())


def _as_vectors(series: pd.Series) -> np.ndarray | None:
    """Return a column's lists as the rows of a matrix, if all are numbers and of one length."""
    is_present = series.notna().to_numpy()
    present = series[is_present]
    if not len(present) or not isinstance(present.iloc[0], list | tuple | np.ndarray):
        return None
    try:
        stacked = np.array(present.tolist())
    except ValueError:  # The lists are of several lengths.
        return None
    if stacked.dtype.kind not in "biuf" or stacked.ndim != 2 or not stacked.size:
        return None
    vectors = np.full((len(series), stacked.shape[1]), np.nan)
    vectors[is_present] = stacked
    return vectors
