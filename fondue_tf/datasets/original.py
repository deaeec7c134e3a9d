"""A source's own cells, row for row with the `Dataset` that was read from it."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from fondue_tf.data.dataset import Dataset
from fondue_tf.data.options import ReadOptions
from fondue_tf.datasets.loading import read_table
from fondue_tf.datasets.tables.selection import find, make_names_distinct


def original_columns(
    source: Any,
    data: Dataset,
    options: ReadOptions,
    names: Sequence[str] | None = None,
    wanted_by: str = "--keep names",
) -> pd.DataFrame:
    """Return some columns of a table, or all of them, for the rows of `data`.

    A text file or workbook gives each cell as the text that was written. A DataFrame, a Parquet
    file or the `obs` of single-cell data keeps its types and its index. The columns have the names
    that `data.columns` uses. `attrs["header"]` lists their names as written, with "" for none, and
    `attrs["separator"]` is that of a text file.

    Args:
        source: What `data` was read from.
        data: The dataset whose rows are wanted.
        options: The options that `data` was read with.
        names: The columns to return, matched as `columns` matches them. By default all.
        wanted_by: The end of the message about an unknown name.
    """
    table = read_table(source, options)
    header = [column.name if column.named else "" for column in table.columns]
    make_names_distinct(table.columns)
    places = {column.name: place for place, column in enumerate(table.columns)}
    chosen = table.columns if names is None else find(names, table.columns, wanted_by)
    if table.frame is None:
        frame = pd.DataFrame({column.name: column.cells().to_pandas() for column in chosen})
    else:
        frame = table.frame.iloc[:, [places[column.name] for column in chosen]]
        frame = frame.set_axis([column.name for column in chosen], axis=1)
    frame = (frame if data.positions is None else frame.iloc[data.positions]).copy()
    frame.attrs = {
        "header": [header[places[c.name]] for c in chosen],
        "separator": table.separator,
        "has_types": table.frame is not None,
    }
    return frame
