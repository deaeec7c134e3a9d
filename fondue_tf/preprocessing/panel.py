"""What a model remembers of how its table's rows belong together."""

from dataclasses import dataclass

from fondue_tf.records.base import Record


@dataclass(frozen=True)
class Panel(Record):
    """A table whose rows come in groups, or in order of time, or both.

    Attributes:
        group: The column that names each row's group, or None if all rows are one series.
        clocks: The columns that may give the order within a group, besides the file's order.
    """

    group: str | None = None
    clocks: tuple[str, ...] = ()
