"""Tables whose columns have types already: DataFrames, Parquet files and arrays."""

import dataclasses
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from fondue_tf.datasets.arrays import check_shape
from fondue_tf.datasets.dataset import Dataset
from fondue_tf.datasets.options import TABLE, ReadOptions
from fondue_tf.datasets.tables import assembly
from fondue_tf.datasets.tables.cells import Column, as_text
from fondue_tf.errors import DataError


def read_parquet(path: Path, options: ReadOptions) -> Dataset:
    """Read a Parquet file."""
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            check_shape((file.metadata.num_rows, file.metadata.num_columns))
            frame = file.read().to_pandas()
    except pa.ArrowException as error:
        raise DataError(f"{path} is not a whole Parquet file ({error}). Copy it again.") from error
    return from_frame(frame, options, path.name)


def from_frame(frame: pd.DataFrame, options: ReadOptions, name: str = "DataFrame") -> Dataset:
    """Read a DataFrame. Its index names the rows, unless a column does."""
    options.allow(name, *TABLE)
    check_shape(frame.shape)
    if frame.empty:
        raise DataError(f"{name} is empty (shape {frame.shape}). Give one row for each datum.")
    if options.id_column and options.id_column in frame.index.names:
        frame = frame.reset_index()
    columns = [_column(str(label), series) for label, series in frame.items()]
    index = frame.index.to_flat_index()
    default = index.equals(pd.RangeIndex(len(frame))) and index.name is None
    ids = None if default else (str(index.name or "index"), index.to_numpy())
    return assembly.assemble(columns, name, options, ids=ids)


def from_bare_array(data: Dataset, options: ReadOptions) -> Dataset:
    """Apply the options about columns to an array, which otherwise stays as it was given."""
    columns = [Column(str(j), numbers=values) for j, values in enumerate(data.inputs[:].T)]
    strict = dataclasses.replace(options, missing=options.missing or "error")
    table = assembly.assemble(columns, data.name, strict, screen=False, labels=data.labels)
    test = data.test and from_bare_array(data.test, options)
    named = options.kinds or options.covariates or options.trained  # These go by a column's name.
    return dataclasses.replace(table, columns=table.columns if named else None, test=test)


def _column(name: str, series: pd.Series) -> Column:
    named = not re.fullmatch(r"Unnamed: \d+", name)
    if series.dtype.kind in "biuf":
        whole = series.dtype.kind in "iu" and not series.hasnans  # An id must keep every digit.
        numbers = series.to_numpy() if whole else series.to_numpy(float, na_value=np.nan)
        return Column(name, numbers=numbers, named=named)
    return Column(name, as_text(series), named=named)
