"""Finding the table in a file of new data. Its header is the row that holds the model's names."""

from collections.abc import Sequence

from fondue_tf.data.dialect import Dialect
from fondue_tf.data.numbers import is_number
from fondue_tf.data.strings import normalize
from fondue_tf.data.table_spec import TableSpec
from fondue_tf.errors import DataError
from fondue_tf.readers.tables import layout
from fondue_tf.readers.tables.layout import CellFile, Layout, Row

_SURE_NUMBERING = 5  # A row of 0, 1, 2 and so on is surely a header if it has this many columns.


def locate(spec: TableSpec, file: CellFile, header_row: int | None) -> Layout:
    """Return the layout of a file that should hold the columns of a spec."""
    dialect = spec.dialect or Dialect()
    keys = {normalize(name, as_name=True) for c in spec.used for name in (c.name, c.vector) if name}
    separators = sorted(file.separators, key=lambda each: each != dialect.separator)

    def fit(separator: str | None) -> tuple[bool, int, int]:
        rows = file.glance(separator)
        names = max((_count_names(row, keys) for row in rows), default=0)
        width = layout.usual_width(rows) if rows else 0
        if dialect.has_header:
            return False, names, 0 if names else width
        return width == len(spec.columns), 0, width

    separator = max(separators, key=fit)
    head = file.head(separator)
    rows = layout.filled_rows(head)
    if header_row is not None:
        header = layout.given_header(rows, header_row)
    elif dialect.has_header:
        header = max(rows, key=lambda number: (_count_names(rows[number], keys), len(rows[number])))
    else:
        header = _numbered_header(spec, rows)
    if header is None:
        return _without_header(spec, separator, head, 0 if header_row == 0 else dialect.start)
    return _under_header(spec, separator, head, header, keys)


def _count_names(row: Row, keys: set[str]) -> int:
    return len(keys & {normalize(name, as_name=True) for name in layout.tidy_names(row)})


def _numbered_header(spec: TableSpec, rows: dict[int, Row]) -> int | None:
    """For a model whose columns had no names, find the header of positions that `sample` writes."""
    first = min(rows)
    cells = [cell.strip() for cell in rows[first]]
    if cells not in (list(spec.inputs), [column.name for column in spec.columns]):
        return None
    if len(cells) < _SURE_NUMBERING and all(spec[name].format.digits == 0 for name in spec.inputs):
        raise DataError(
            f"Row {first + 1}, {', '.join(cells)!r}, could be names or data. Say which: "
            f"--header_row={first + 1}, or --header_row=0 for data."
        )
    return first


def _without_header(
    spec: TableSpec, separator: str | None, head: Sequence[Row], titles: int
) -> Layout:
    """Lay out a file without names. It may begin with as many `titles` as the training file did."""
    filled = [row for row in head if row]
    widths = set(map(len, filled))
    width = len(spec.columns) if len(spec.columns) in widths else layout.usual_width(filled)
    numeric = _numeric(spec, [str(place) for place in range(width)])

    def is_data(row: Row) -> bool:
        return len(row) == width and layout.balance([row[j] for j in numeric or range(width)]) > 0

    start = next((number for number, row in enumerate(head[:titles]) if is_data(row)), titles)
    has_rest = any(len(row) == width for row in head[start:])
    return Layout(separator, start if has_rest else 0, width, None, numeric)


def _under_header(
    spec: TableSpec, separator: str | None, head: Sequence[Row], header: int, keys: set[str]
) -> Layout:
    names = layout.tidy_names(head[header])
    start = header + 1
    known = keys | {normalize(column.name, as_name=True) for column in spec.columns}
    for number in (header - 1, header + 1):  # The header may span two rows.
        other = head[number] if 0 <= number < len(head) else ()
        for place, cell in enumerate(other if len(other) == len(names) else ()):
            if not names[place] and not is_number(cell) and normalize(cell, as_name=True) in known:
                names[place] = cell.strip()
                start = max(start, number + 1)
    named = max((place + 1 for place, name in enumerate(names) if name), default=1)
    body = [row for row in head[start:] if len(row) >= named - (names[0] == "#")]
    width = layout.usual_width(body) if body else len(names)
    lead = []
    while start < len(head) and len(head[start]) < width and layout.balance(head[start]) <= 0:
        lead.append(head[start])
        start += 1
    was_short = spec.dialect is not None and spec.dialect.has_short_header
    has_last = any(row[-1].strip() for row in body if len(row) == width)
    is_short = len(names) == width - 1 and (was_short or has_last)
    header_names = layout.aligned(names, width, is_short)
    lead = [row for row in lead if "".join(row).strip()]
    return Layout(
        separator, start, width, header_names, _numeric(spec, header_names), lead, is_short
    )


def _numeric(spec: TableSpec, names: Sequence[str]) -> list[int]:
    """Return the places of the columns that held numbers in training."""
    keys = {normalize(column.name, as_name=True) for column in spec.used if not column.holds_words}
    return [place for place, name in enumerate(names) if normalize(name, as_name=True) in keys]
