"""Tables whose columns have types already: DataFrames, and Parquet, Feather and ARFF files."""

import io
import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.dataset

from fondue_tf.datasets.arrays import check_shape
from fondue_tf.datasets.memory import check_memory
from fondue_tf.datasets.options import TABLE, ReadOptions
from fondue_tf.datasets.tables.parsing import RawColumn, Table, as_text
from fondue_tf.errors import DataError


def read_arrow(path: Path, options: ReadOptions) -> Table:
    """Read a Parquet file, a folder of them, or a Feather file."""
    kind = "Feather" if path.suffix.lower() in (".feather", ".arrow") else "Parquet"
    try:
        files = pyarrow.dataset.dataset(path, format=kind.lower(), partitioning="hive")
        # By itself, Arrow keeps only the columns of the first file.
        schemas = [files.schema, *(part.physical_schema for part in files.get_fragments())]
        schema = pa.unify_schemas(schemas, promote_options="permissive")
        files = pyarrow.dataset.dataset(path, schema, format=kind.lower(), partitioning="hive")
        count = files.count_rows()
        check_shape((count, len(schema)))
        check_memory(24 * count * len(schema), path)
        frame = files.to_table().to_pandas()
    except pa.ArrowException as error:
        raise DataError(f"{path} is not a whole {kind} table ({error}). Copy it again.") from error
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
    named = not re.fullmatch(r"Unnamed: \d+", name)
    if series.dtype.kind in "biuf":
        whole = series.dtype.kind in "iu" and not series.hasnans  # An id must keep every digit.
        numbers = series.to_numpy() if whole else series.to_numpy(float, na_value=float("nan"))
        return RawColumn(name, numbers=numbers, named=named)
    return RawColumn(name, as_text(series), named=named)
