"""The files of Weka and OpenML."""

import io
from pathlib import Path

import pandas as pd

from fondue_tf.data.grid import Grid
from fondue_tf.data.memory import check_memory
from fondue_tf.data.options import ReadOptions
from fondue_tf.errors import DataError
from fondue_tf.readers.tables.frames import from_frame


def read_arff(path: Path, options: ReadOptions) -> Grid:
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
