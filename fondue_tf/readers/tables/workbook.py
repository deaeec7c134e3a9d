"""Workbooks of Excel, in all its forms, and of LibreOffice."""

import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import python_calamine as calamine

from fondue_tf.data.grid import Grid
from fondue_tf.data.memory import check_memory
from fondue_tf.data.numbers import is_number
from fondue_tf.data.options import TABLE, ReadOptions
from fondue_tf.data.strings import spell
from fondue_tf.errors import DataError, check_choice, listing
from fondue_tf.readers.tables import layout, rows
from fondue_tf.readers.tables.layout import Layout, Row

_FEWEST_ROWS = 10  # A sheet with fewer rows of numbers is a cover or a note.
_BYTES_A_CELL = 160
_FAR_CELL = re.compile(rb'<c r="([A-Z]{2,3})\d+"[^>]*(?<!/)><[vi]')
_ROW_START = re.compile(rb'<c r="[A-Z]+(\d+)"[^>]*(?<!/)><[vi]')
_REMEDY = "Clear any stray cells far from the table, or save the sheet as .csv."


class Sheet:
    """The sheet that `sheet` names, or the only visible one that holds a table, as a `CellFile`."""

    separators: Sequence[str | None] = (None,)

    def __init__(self, path: Path, options: ReadOptions) -> None:
        options.allow(path.name, *TABLE, "sheet", "header_row")
        try:
            _check_size(path)
            with path.open("rb") as file:
                book = calamine.load_workbook(file)
                sheet = _choose_sheet(book, path, options.sheet)
        except (calamine.CalamineError, zipfile.BadZipFile) as error:
            raise DataError(
                f"{path} is not a whole workbook ({error}). Save it again as .xlsx or .csv, "
                "without a password."
            ) from error
        last_row, last_column = sheet.end or (0, 0)
        check_memory((last_row + 1) * (last_column + 1) * _BYTES_A_CELL, path, _REMEDY)
        self._name = path.name
        self._notes = (f"sheet {sheet.name!r}",) if len(book.sheet_names) > 1 else ()
        self._cells = sheet.to_python(skip_empty_area=False)

    def head(self, separator: str | None) -> list[Row]:
        return _as_text(self._cells[: layout.HEAD_ROWS])

    def glance(self, separator: str | None) -> list[Row]:
        return [row for row in self.head(separator) if not layout.is_blank(row)]

    def grid(self, found: Layout) -> Grid:
        under = self._cells[found.start :]
        body = rows.Body(rows.columns_of(_as_text(under), found.width))
        grid = rows.as_grid(body, found, self._name, (*self._notes, *found.notes))
        lead = [np.nan] * len(found.lead)
        for place, column in enumerate(grid.columns):
            typed = [row[place] if type(row[place]) in (int, float) else np.nan for row in under]
            numbers = np.array(lead + typed, float)
            column.numbers = None if np.isnan(numbers).all() else numbers
        return grid


def _check_size(path: Path) -> None:
    """Refuse a sheet whose values span too much, since calamine holds the whole rectangle."""
    check_memory(10 * path.stat().st_size, path, _REMEDY)
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            check_memory(2 * member.file_size, path, _REMEDY)
            xml = archive.read(member) if "worksheets/" in member.filename else b""
            if letters := max(_FAR_CELL.findall(xml), key=lambda x: (len(x), x), default=None):
                width = sum((letter - 64) * 26**i for i, letter in enumerate(letters[::-1]))
                check_memory(32 * width * int(_ROW_START.findall(xml)[-1]), path, _REMEDY)


def _as_text(cells: Sequence[Sequence[Any]]) -> list[Row]:
    """Return some of a sheet's rows as text. Excel's whole numbers are floats."""
    return [[spell(cell) if type(cell) is float else str(cell) for cell in row] for row in cells]


def _count_rows_of_numbers(sheet: Any) -> int:
    head = _as_text(sheet.to_python(skip_empty_area=False, nrows=layout.HEAD_ROWS))
    return sum(any(map(is_number, row)) for row in head)


def _choose_sheet(book: Any, path: Path, name: str | None) -> Any:
    if name is not None:
        check_choice("sheet", name, book.sheet_names)
        return book.get_sheet_by_name(name)
    shown = (calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible)
    names = [about.name for about in book.sheets_metadata if (about.typ, about.visible) == shown]
    rivals = names if len(names) > 1 else []
    counts = {name: _count_rows_of_numbers(book.get_sheet_by_name(name)) for name in rivals}
    tables = [name for name, count in counts.items() if count >= _FEWEST_ROWS]
    if len(tables) > 1:
        raise DataError(
            f"{path} has several sheets of data: {listing(tables)}. Choose with --sheet."
        )
    return book.get_sheet_by_name(max(names or book.sheet_names, key=lambda n: counts.get(n, 0)))
