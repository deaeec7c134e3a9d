"""Workbooks of Excel, in all its forms, and of LibreOffice."""

import re
import zipfile
from pathlib import Path
from typing import Any

import python_calamine as calamine

from fondue_tf.data.memory import check_memory
from fondue_tf.data.options import TABLE, ReadOptions
from fondue_tf.datasets.tables import layout, parsing, rows
from fondue_tf.datasets.tables.parsing import Table
from fondue_tf.errors import DataError, check_choice, listing

_FEWEST_ROWS = 10  # A sheet with fewer rows of numbers is a cover or a note.
_BYTES_A_CELL = 160
_FAR_CELL = re.compile(rb'<c r="([A-Z]{2,3})\d+"[^>]*(?<!/)><[vi]')
_ROW_START = re.compile(rb'<c r="[A-Z]+(\d+)"[^>]*(?<!/)><[vi]')
_REMEDY = "Clear any stray cells far from the table, or save the sheet as .csv."


def read_workbook(path: Path, options: ReadOptions) -> Table:
    """Read the sheet that `sheet` names, or the only visible one that holds a table."""
    options.allow(path.name, *TABLE, "sheet", "header_row")
    try:
        _check_size(path)
        with path.open("rb") as file:
            book = calamine.load_workbook(file)
            sheet = _choose_sheet(book, path, options.sheet)
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise DataError(
            f"{path} is not a whole workbook ({error}). Save it again as .xlsx or .csv, without a "
            "password."
        ) from error
    last_row, last_column = sheet.end or (0, 0)
    check_memory((last_row + 1) * (last_column + 1) * _BYTES_A_CELL, path, _REMEDY)
    grid = _grid(sheet, decimal=options.decimal or ".")
    found = layout.find_layout(grid[: layout.HEAD_ROWS], options.header_row)
    notes = (f"sheet {sheet.name!r}", *found.notes) if len(book.sheet_names) > 1 else found.notes
    return Table(rows.columns_of(rows.rectangular(grid, found), found), path.name, notes=notes)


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


def _grid(sheet: Any, count: int | None = None, decimal: str = ".") -> list[list[str]]:
    """Return a sheet's rows as text, with one decimal mark. Excel's whole numbers are floats."""
    return [
        [
            str(v).removesuffix(".0").replace(".", decimal) if type(v) is float else str(v)
            for v in row
        ]
        for row in sheet.to_python(skip_empty_area=False, nrows=count)
    ]


def _choose_sheet(book: Any, path: Path, name: str | None) -> Any:
    if name is not None:
        check_choice("sheet", name, book.sheet_names)
        return book.get_sheet_by_name(name)
    shown = (calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible)
    names = [about.name for about in book.sheets_metadata if (about.typ, about.visible) == shown]
    counts = {
        name: sum(
            any(map(parsing.is_number, row)) for row in _grid(book.get_sheet_by_name(name), 100)
        )
        for name in (names if len(names) > 1 else ())
    }
    tables = [name for name, count in counts.items() if count >= _FEWEST_ROWS]
    if len(tables) > 1:
        raise DataError(
            f"{path} has several sheets of data: {listing(tables)}. Choose with --sheet."
        )
    return book.get_sheet_by_name(max(names or book.sheet_names, key=lambda n: counts.get(n, 0)))
