"""Turning a table whose columns are the samples, such as one of genes by samples."""

import dataclasses
import re

import numpy as np
import pyarrow as pa

from fondue_tf.data.grid import Grid, GridColumn
from fondue_tf.data.names import Names
from fondue_tf.data.numbers import is_number
from fondue_tf.data.options import ReadOptions
from fondue_tf.data.strings import normalize
from fondue_tf.detection.summaries import rows_of_data
from fondue_tf.detection.words import suggests_spectrum
from fondue_tf.errors import DataError, listing, warn
from fondue_tf.readers.arrays import check_shape

_SAMPLE = 50
# Columns in which featureCounts and similar tools describe each gene. They aren't samples.
_ANNOTATION = re.compile(
    r"(gene|tx|transcript|effective)?(start|end|stop|length|width)|chr(om(osome)?)?|strand"
    r"|pos(ition)?|entrez.*|geneid"
)
# Rows in which HTSeq and STAR count the reads that belong to no gene.
_UNASSIGNED = re.compile(
    r"(__|N_)?(no_?[fF]eature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    r"|N_(unmapped|multimapping)"
)
_NAME_ENDINGS = ("id", "gene", "name", "probe", "feature", "variable", "symbol")


def transpose(grid: Grid, options: ReadOptions) -> tuple[Grid, ReadOptions]:
    """Make each column a row, and return that with the options that are still to be applied.

    The first column, `id_column` or a DataFrame's index gives the new columns their names.
    """
    grid = grid.take(rows_of_data(grid))
    columns, names = _take_names(grid, options.id_column)
    own = Names(column.name for column in columns)
    excluded = {name: found for name in options.exclude or () if (found := own.get(name))}
    left_out = {*_annotations(columns), *excluded.values()}
    columns = [column for column in columns if column.name not in left_out]
    if not columns:
        raise DataError(f"{grid.name} has no column of samples. Leave out --transpose.")
    check_shape((len(columns), len(grid)))
    turned = _turned(columns, names, grid, options)
    if unassigned := [column.name for column in turned if _UNASSIGNED.fullmatch(column.name)]:
        warn(f"Left out the rows {listing(unassigned)}, which count the reads of no gene.")
        turned = [column for column in turned if column.name not in unassigned]
    samples = np.array([column.name for column in columns], object)
    index = {"sample": samples} if any(column.header for column in columns) else {}
    exclude = [name for name in options.exclude or () if name not in (*excluded, *unassigned)]
    rest = dataclasses.replace(options, id_column=None, exclude=exclude)
    return Grid(turned, grid.name, index, (*grid.notes, "transposed"), grid.dialect), rest


def _take_names(grid: Grid, id_column: str | None) -> tuple[list[GridColumn], list[str]]:
    """Return the columns less the one that names the rows, and each row's name or ""."""
    columns = {column.name: column for column in grid.columns}
    if id_column:
        naming = columns.pop(Names(columns).find(id_column, "--id_column names"))
    elif grid.index:
        levels = zip(*grid.index.values(), strict=True)
        return grid.columns, [" ".join(map(str, each)).strip() for each in levels]
    elif _holds_names(grid.columns):
        naming = columns.pop(grid.columns[0].name)
    else:
        return grid.columns, [""] * len(grid)
    return list(columns.values()), [name.strip() for name in naming.cells.to_pylist()]


def _annotations(columns: list[GridColumn]) -> set[str]:
    """Return the columns that describe the rows, and so are no samples."""
    found = {column.name for column in columns if not _has_numbers(column)}
    if len(found) == len(columns):
        found = set()
    found |= {c.name for c in columns if _ANNOTATION.fullmatch(normalize(c.name, as_name=True))}
    if found:
        warn(f"Left out the columns {listing(sorted(found))}, which describe the rows.")
    return found


def _turned(
    columns: list[GridColumn], names: list[str], grid: Grid, options: ReadOptions
) -> list[GridColumn]:
    """Return a column for each row. Plain numbers are parsed before turning, which is faster."""
    width, height = len(columns), len(grid)
    plain = [column.plain(frozenset(map(normalize, options.na_values or ()))) for column in columns]
    may_have_commas = options.decimal == "," or grid.separator == ";"
    numbers = None if may_have_commas or any(p is None for p in plain) else np.array(plain).T
    joined = pa.concat_arrays([column.cells.combine_chunks() for column in columns])
    text = joined.take(np.arange(len(joined)).reshape(width, height).T.ravel())
    return [
        GridColumn(
            name or str(row),
            pa.chunked_array([text[row * width : (row + 1) * width]]) if numbers is None else None,
            None if numbers is None else numbers[row],
            header=name,
        )
        for row, name in enumerate(names)
    ]


def _has_numbers(column: GridColumn) -> bool:
    return column.text is None or any(map(is_number, column.text[:_SAMPLE].to_pylist()))


def _holds_names(columns: list[GridColumn]) -> bool:
    """Tell whether the first column names the rows. Gene ids and wavelengths may be numbers."""
    first = columns[0]
    if not first.header:
        return any(column.header for column in columns) or not _has_numbers(first)
    is_named = normalize(first.name, as_name=True).endswith(_NAME_ENDINGS)
    return is_named or suggests_spectrum(first.name) or not _has_numbers(first)
