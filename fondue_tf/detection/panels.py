"""Notes which columns could place a row among its neighbours, for when a file is filled."""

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
    # A name only suggests a clock. The file that is filled has to bear it out.
    columns = (data.spec or TableSpec()).columns
    names = [column.name for column in columns if column.role != "constant"]
    return Panel(group, tuple(name for name in names if name != group and suggests_time(name)))
