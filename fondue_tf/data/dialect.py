"""How a table is laid out in a text file or a sheet."""

from dataclasses import dataclass

from fondue_tf.records.base import Record


@dataclass(frozen=True)
class Dialect(Record):
    """The layout of a text file or a sheet: its separator, its header and its first data row.

    Attributes:
        separator: What separates the cells of a text file, or None for a sheet.
        has_header: Whether a row names the columns.
        start: How many rows lie above the data.
        has_short_header: Whether the header has no cell above the first column, as R writes it.
    """

    separator: str | None = None
    has_header: bool = True
    start: int = 1
    has_short_header: bool = False
