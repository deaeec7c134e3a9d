"""Parquet and Feather files, and Arrow streams."""

import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.dataset

from fondue_tf.data.grid import Grid
from fondue_tf.data.memory import USE_LESS, check_memory
from fondue_tf.data.options import ReadOptions
from fondue_tf.errors import DataError, ResourceError
from fondue_tf.readers.arrays import check_shape
from fondue_tf.readers.tables.frames import from_frame

_STREAM_START = b"\xff" * 4
# Arrow raises a MemoryError only for its own allocations. A failed allocation in the system, a
# thread's stack, C++ or a decompressor is recognised by its message.
_NO_MEMORY = re.compile(
    r"(?i)cannot allocate memory|failed to launch worker thread|bad_alloc|allocation error"
    r"|out of memory|not enough memory"
)


def read_arrow(path: Path, options: ReadOptions) -> Grid:
    """Read a Parquet file, a folder of them, a Feather file or an Arrow stream."""
    kind = "Feather" if path.suffix.lower() in (".feather", ".arrow", ".arrows") else "Parquet"
    try:
        files = _open_arrow(path, kind.lower())
        count = files.count_rows()
        check_shape((count, len(files.schema)))
        check_memory(24 * count * len(files.schema), path)
        table = files.to_table()
        frame = table.to_pandas()
    except (pa.ArrowException, OSError) as error:
        if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error)):
            raise ResourceError(f"The memory ran out while reading {path}. {USE_LESS}") from error
        if isinstance(error, OSError):
            raise
        raise DataError(f"{path} is not a whole {kind} table ({error}). Copy it again.") from error
    for name, column in zip(table.column_names, table.columns, strict=True):
        is_exact = pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)
        if is_exact and column.null_count and name in frame:  # NumPy would make them floats.
            frame[name] = column.to_pandas(types_mapper=pd.ArrowDtype).array
    return from_frame(frame, options, path.name)


def _open_arrow(path: Path, kind: str) -> pyarrow.dataset.Dataset:
    if path.is_file():
        with pa.OSFile(str(path)) as file:  # Mapping it would count against `ulimit -v`.
            if file.read(len(_STREAM_START)) == _STREAM_START:
                file.seek(0)
                return pyarrow.dataset.dataset(pa.ipc.open_stream(file).read_all())
        return pyarrow.dataset.dataset(path, format=kind)
    # Sort numerically, so that part 10 follows part 2. `partition_base_dir` stops a folder above
    # this one from being read as a partition column.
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
