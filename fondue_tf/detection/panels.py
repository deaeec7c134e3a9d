"""Finds the columns of groups and times, by which imputation later finds a row's neighbours."""

from fondue_tf.data.dataset import Dataset
from fondue_tf.data.table_spec import TableSpec
from fondue_tf.detection.words import suggests_time
from fondue_tf.preprocessing.panel import Panel
from fondue_tf.records.results import HeldOutBy


def find_panel(data: Dataset, by: HeldOutBy) -> Panel | None:
    """Return the panel of a table that is held out by groups or by time, or else None."""
    if by.kind == "rows" or (by.kind == "groups" and by.column is None):
        return None
    group = by.column if by.kind == "groups" else None
    if by.column and not group:
        return Panel(clocks=(by.column,))
    # These are only candidates, chosen by name. Each is tested on the file that is imputed.
    columns = (data.spec or TableSpec()).columns
    names = [column.name for column in columns if column.role != "constant"]
    return Panel(group, tuple(name for name in names if name != group and suggests_time(name)))
