"""Tables whose columns have types already: DataFrames, and the files of Arrow and of statistics."""

import collections
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset

from fondue_tf.datasets.arrays import check_shape
from fondue_tf.datasets.memory import check_memory
from fondue_tf.datasets.options import TABLE, ReadOptions
from fondue_tf.datasets.tables.parsing import RawColumn, Table, as_text
from fondue_tf.errors import DataError

_STREAM_START = b"\xff" * 4
_BATTERY = 3  # items. Labels that so many share are the steps of a rating scale.


def read_arrow(path: Path, options: ReadOptions) -> Table:
    """Read a Parquet file, a folder of them, a Feather file or an Arrow stream."""
    kind = "Feather" if path.suffix.lower() in (".feather", ".arrow", ".arrows") else "Parquet"
    try:
        files = _open_arrow(path, kind.lower())
        count = files.count_rows()
        check_shape((count, len(files.schema)))
        check_memory(24 * count * len(files.schema), path)
        table = files.to_table()
    except pa.ArrowException as error:
        raise DataError(f"{path} is not a whole {kind} table ({error}). Copy it again.") from error
    frame = table.to_pandas()
    for name, column in zip(table.column_names, table.columns, strict=True):
        is_exact = pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)
        if is_exact and column.null_count and name in frame:  # NumPy would make them floats.
            frame[name] = column.to_pandas(types_mapper=pd.ArrowDtype).array
    return from_frame(frame, options, path.name)


def _open_arrow(path: Path, kind: str) -> pyarrow.dataset.Dataset:
    if path.is_file():
        if (file := pa.memory_map(str(path))).read_at(4, 0) == _STREAM_START:
            return pyarrow.dataset.dataset(pa.ipc.open_stream(file).read_all())
        return pyarrow.dataset.dataset(path, format=kind)
    # Part 10 comes after part 2, and only the folders inside this one name columns.
    names = sorted(
        pyarrow.dataset.dataset(path.absolute(), format=kind).files,
        key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name),
    )
    how = {"format": kind, "partitioning": "hive", "partition_base_dir": path.absolute().as_posix()}
    files = pyarrow.dataset.dataset(names, **how)
    # By itself, Arrow keeps only the columns of the first file.
    schemas = [files.schema, *(part.physical_schema for part in files.get_fragments())]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    return pyarrow.dataset.dataset(names, schema, **how)


def read_labelled(path: Path, options: ReadOptions) -> Table:
    """Read a file of SPSS, Stata or SAS. What it declares as missing is missing.

    A column whose values all have labels is a category, unless it is a rating.
    """
    import pyreadstat

    check_memory(24 * path.stat().st_size, path)
    kind = path.suffix.lower()[1:].replace("zsav", "sav").replace("xpt", "xport")
    try:
        frame, about = getattr(pyreadstat, f"read_{kind}")(path)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise DataError(f"Can't read {path} ({error}). Save it again, or as .csv.") from error
    uses = collections.Counter(map(str, about.variable_value_labels.values()))
    for name, labels in about.variable_value_labels.items():
        is_rating = about.variable_measure.get(name) == "ordinal" or uses[str(labels)] >= _BATTERY
        if not is_rating and frame[name].dropna().isin(labels).all():
            frame[name] = frame[name].map(labels).astype("category")
    return from_frame(frame, options, path.name)


def read_arff(path: Path, options: ReadOptions) -> Table:
    """Read a file of Weka or OpenML."""
    from scipy.io import arff

    check_memory(12 * path.stat().st_size, path)
    try:
        records, about = arff.loadarff(io.StringIO(path.read_text("utf-8-sig")))
    except (arff.ArffError, ValueError, NotImplementedError, StopIteration, IndexError) as error:
        raise DataError(
            f"Can't read {path} ({error}). Convert it: java weka.core.converters.CSVSaver "
            f"-i {path.name} -o table.csv"
        ) from error
    frame = pd.DataFrame(records)
    for name, kind in zip(about.names(), about.types(), strict=True):
        if kind == "nominal":
            frame[name] = frame[name].str.decode("utf-8")
    return from_frame(frame, options, path.name)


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
