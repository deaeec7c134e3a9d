"""Turning a table whose columns are the samples, such as one of genes by samples."""

import re

import numpy as np
import pyarrow as pa

from fondue_tf.data.options import ReadOptions
from fondue_tf.data.strings import normalize
from fondue_tf.datasets.tables import parsing
from fondue_tf.datasets.tables.parsing import RawColumn, Table
from fondue_tf.datasets.tables.selection import find, make_names_distinct
from fondue_tf.errors import DataError, listing, warn
from fondue_tf.readers.arrays import check_shape

_SAMPLE = 50
# What featureCounts and its like say of each gene, beside the samples.
_ANNOTATION = re.compile(
    r"(gene|tx|transcript|effective)?(start|end|stop|length|width)|chr(om(osome)?)?|strand"
    r"|pos(ition)?|entrez.*|geneid"
)
# What HTSeq and STAR count below or above the genes.
_UNASSIGNED = re.compile(
    r"(__|N_)?(no_?[fF]eature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    r"|N_(unmapped|multimapping)"
)
_NAME_ENDINGS = ("id", "gene", "name", "probe", "feature", "variable", "symbol", "wavelength")


def transpose(table: Table, options: ReadOptions) -> Table:
    """Make each column a row. The first column, or a DataFrame's index, gives the new names."""
    make_names_distinct(table.columns)
    columns, names = table.columns, None
    if options.id_column:
        naming = find([options.id_column], columns, "--id_column names")[0]
        columns, names = [c for c in columns if c is not naming], naming.cells().to_pylist()
    elif table.ids:
        names = list(map(str, table.ids[1]))
    elif _holds_names(columns):
        columns, names = columns[1:], columns[0].cells().to_pylist()
    keys = {normalize(column.name, as_name=True): column.name for column in columns}
    spent = [name for name in options.exclude or () if normalize(name, as_name=True) in keys]
    notes = {c.name for c in columns if not _has_numbers(c)}
    notes = notes if len(notes) < len(columns) else set()
    notes |= {name for key, name in keys.items() if _ANNOTATION.fullmatch(key)}
    if notes:
        warn(f"Left out the columns {listing(sorted(notes))}, which describe the rows.")
    notes |= {keys[normalize(name, as_name=True)] for name in spent}
    columns = [column for column in columns if column.name not in notes]
    if not columns:
        raise DataError(f"{table.name} has no column of samples. Leave out --transpose.")
    height = columns[0].size
    check_shape((len(columns), height))
    missing = frozenset(map(normalize, options.na_values or ()))
    plain = [
        c.numbers if c.text is None else parsing.plain_numbers(c.text, missing) for c in columns
    ]
    joined = pa.concat_arrays([column.cells().combine_chunks() for column in columns])
    text = joined.take(np.arange(len(joined)).reshape(len(columns), height).T.ravel())
    doubtful = options.decimal == "," or table.separator == ";" or any(p is None for p in plain)
    numbers = None if doubtful else np.array(plain).T
    turned = [
        RawColumn(
            names[j].strip() if names and names[j].strip() else str(j),
            pa.chunked_array([text[j * len(columns) : (j + 1) * len(columns)]]),
            None if numbers is None else numbers[j],
            named=bool(names),
        )
        for j in range(height)
    ]
    if unassigned := [column.name for column in turned if _UNASSIGNED.fullmatch(column.name)]:
        warn(f"Left out the rows {listing(unassigned)}, which count the reads of no gene.")
        turned = [column for column in turned if column.name not in unassigned]
    named = any(column.named for column in columns)
    ids = ("sample", np.array([column.name for column in columns], object)) if named else None
    said = (*table.notes, "transposed")
    return Table(turned, table.name, ids, said, table.separator, spent=(*spent, *unassigned))


def _has_numbers(column: RawColumn) -> bool:
    return column.text is None or any(map(parsing.is_number, column.text[:_SAMPLE].to_pylist()))


def _holds_names(columns: list[RawColumn]) -> bool:
    """Tell whether the first column names the rows. Gene ids and wavelengths may be numbers."""
    first = columns[0]
    if not first.named:
        return any(column.named for column in columns) or not _has_numbers(first)
    return not _has_numbers(first) or normalize(first.name, as_name=True).endswith(_NAME_ENDINGS)
