"""The files of SPSS, Stata and SAS."""

import collections
from pathlib import Path

from fondue_tf.data.memory import check_memory
from fondue_tf.data.options import ReadOptions
from fondue_tf.datasets.tables.parsing import Table
from fondue_tf.errors import DataError
from fondue_tf.readers.tables.frames import from_frame

_BATTERY = 3  # items. Labels that so many share are the steps of a rating scale.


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
