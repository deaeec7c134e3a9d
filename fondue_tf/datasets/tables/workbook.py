"""Excel workbooks."""

import itertools
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import openpyxl

from fondue_tf.datasets.dataset import Dataset
from fondue_tf.datasets.options import TABLE, ReadOptions
from fondue_tf.datasets.tables import assembly, cells, layout
from fondue_tf.errors import DataError, check_choice, listing

_FEWEST_ROWS = 10  # A sheet with fewer rows of numbers is a cover or a note.


def read_workbook(path: Path, options: ReadOptions) -> Dataset:
    """Read the sheet that `sheet` names, or the only visible one that holds a table."""
    options.allow(path.name, *TABLE, "sheet", "header_row")
    try:
        with path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            rows = list(_rows(_choose_sheet(book, path, options.sheet)))
    except (zipfile.BadZipFile, KeyError, ParseError) as error:
        raise DataError(
            f"{path} is not a whole .xlsx workbook ({error}). Save it again as .xlsx or .csv, "
            "without a password."
        ) from error
    width = max(map(len, rows), default=0)
    rows = [row + [""] * (width - len(row)) for row in rows]
    found = layout.find_layout(rows[: layout.HEAD_ROWS], options.header_row)
    columns = layout.columns_of(layout.rectangular(rows, found), found)
    return assembly.assemble(columns, path.name, options, notes=found.notes)


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs declare the wrong ones.
    for row in sheet.iter_rows(values_only=True):
        yield ["" if value is None else str(value) for value in row]


def _choose_sheet(book: Any, path: Path, name: str | None) -> Any:
    if name is not None:
        check_choice("sheet", name, [sheet.title for sheet in book.worksheets])
        return book[name]
    counts = {
        sheet: sum(any(map(cells.is_number, row)) for row in itertools.islice(_rows(sheet), 100))
        for sheet in book.worksheets
        if sheet.sheet_state == "visible"
    }
    tables = [sheet.title for sheet, count in counts.items() if count >= _FEWEST_ROWS]
    if len(tables) > 1:
        raise DataError(
            f"{path} has several sheets of data: {listing(tables)}. Choose with --sheet."
        )
    return max(counts, key=counts.__getitem__)
