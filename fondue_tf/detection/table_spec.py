"""Making the `TableSpec` of a training table. Every guess about its cells is made from here."""

import collections
import dataclasses
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from fondue_tf.data.column_spec import ColumnSpec
from fondue_tf.data.grid import Grid, GridColumn
from fondue_tf.data.names import flag
from fondue_tf.data.options import ReadOptions
from fondue_tf.data.spelling import spelled_like
from fondue_tf.data.table_spec import TableSpec
from fondue_tf.detection import codes, kinds, screening, shapes, summaries, weights
from fondue_tf.detection.candidate import Candidate
from fondue_tf.detection.counts import looks_like_counts
from fondue_tf.detection.screening import Verdict
from fondue_tf.detection.selection import Selection, select
from fondue_tf.errors import DataError, listing, warn
from fondue_tf.readers.arrays import check_shape
from fondue_tf.records import limits

_FIRST_ROWS = 200  # enough to tell what kind of table this is
_MOST_LISTED = 50  # columns in a warning
_NEARLY_ALL = 0.9  # An id column must have a value in more than this share of the rows.


class Inferred(NamedTuple):
    """A spec, and the rows of data that it was inferred from.

    Attributes:
        positions: The place of each of those among the rows of data and totals, or None if there
            were no totals.
    """

    spec: TableSpec
    grid: Grid
    positions: np.ndarray | None


def infer_spec(
    whole: Grid, options: ReadOptions, *, screen: bool = True, keep: Collection[str] = ()
) -> Inferred:
    """Decide how to read a table.

    `screen` sets aside the rows and the columns that measure nothing, but no column in `keep`.
    """
    spec = TableSpec(
        dialect=whole.dialect, na_values=options.na_values or (), missing=options.missing
    )
    rows = summaries.rows_of_data(whole, options.include or ())
    grid = whole.take(rows)
    chosen = select(grid, options)
    inputs, covariates = kinds.propose(chosen, options, grid.separator)
    positions = None
    is_screened = screen and bool(inputs) and not options.shape
    if is_screened:
        shapes.refuse_square(inputs, grid.name)
        if options.transpose is None:
            shapes.refuse_spectra_in_columns(inputs, grid.name)
        if len(totals := summaries.total_rows(grid, inputs, {*chosen.included, *keep})):
            positions = np.delete(np.arange(len(grid)), totals)
            rows = rows[positions]
            grid = whole.take(rows)
            chosen = select(grid, options)
            inputs, covariates = kinds.propose(chosen, options, grid.separator)
    in_doubt = [each for each in inputs if each.name not in keep]
    verdicts = _screen(in_doubt, chosen) if is_screened and not options.columns else {}
    aside = [each for each in inputs if each.name in verdicts]
    inputs = [each for each in inputs if each.name not in verdicts]
    if not inputs:
        raise DataError(
            f"{grid.name} has no column of numbers or categories left to use. Name some with "
            "--include; if the file was split wrongly, give --separator or --header_row."
        )
    check_shape((len(grid), len(inputs)))
    if is_screened and not keep:
        shapes.refuse_long(inputs, aside, grid.name)
    for each in inputs:
        kinds.check_levels(each)
    check_covariates(covariates)
    used = inputs + covariates
    # Don't look for codes in counts: among thousands of genes, some have an outlying 99 by chance.
    if not (options.shape or options.genes is not None or holds_counts(inputs)):
        used = _with_codes(used)
        used = [_with_spelling(each) for each in used] if screen else used
    decided = {each.name: each.spec for each in used}
    decided |= {each.name: _set_aside(each, verdicts[each.name]) for each in aside}
    id_column = chosen.id_column
    if id_column is None:
        id_column = _best_id(aside, verdicts, has_index=bool(grid.index))
    spec = dataclasses.replace(
        spec,
        columns=all_columns(grid, chosen, decided),
        inputs=tuple(each.name for each in inputs),
        covariates=tuple(each.name for each in covariates),
        id_column=None if id_column is None else id_column.name,
    )
    if is_screened:
        left_out = whole.take(np.delete(np.arange(len(whole)), rows))
        spec = summaries.remember(spec, grid, left_out)
    return Inferred(spec, grid, positions)


def holds_counts(columns: list[Candidate]) -> bool:
    """Tell from their first rows whether some columns look like the counts of genes."""
    return looks_like_counts(np.array([each.values[:_FIRST_ROWS] for each in columns]).T)


def check_covariates(covariates: list[Candidate]) -> None:
    """Check the covariates, which may have any number of batches if each has a few rows."""
    for each in covariates:
        kinds.check_levels(each, max(limits.MAX_CATEGORIES, len(each.cells) // 2))


def all_columns(
    grid: Grid, chosen: Selection, decided: dict[str, ColumnSpec]
) -> tuple[ColumnSpec, ...]:
    """Return a spec for each level of the index and each column, whether it is used or not."""

    def by_options(column: GridColumn) -> ColumnSpec:
        blank = ColumnSpec(column.name, vector=column.vector)
        if column is chosen.id_column:
            return blank.set_aside("id", "--id_column names it.")
        if column is chosen.label:
            return blank.set_aside("label", "--label names it.")
        if column is chosen.weights:
            return blank.set_aside("weight", "--weights names it.")
        if column.name in chosen.excluded:
            return blank.set_aside("unused", "--exclude names it.")
        undo = flag("include", column.name)
        return blank.set_aside("unused", "--columns doesn't name it.", undo)

    columns = [decided.get(column.name) or by_options(column) for column in chosen.columns]
    names = {column.name for column in columns}
    index = [ColumnSpec(name, "id", reason="It is the index.") for name in grid.index]
    return (*(level for level in index if level.name not in names), *columns)


def _screen(inputs: list[Candidate], chosen: Selection) -> dict[str, Verdict]:
    """Return a verdict for each column that measures nothing, and warn that it is set aside."""
    first = chosen.columns[0]
    has_index = not first.header and any(column.header for column in chosen.columns)
    replicates = weights.find_replicates(inputs)
    if replicates and chosen.weights is None:
        raise weights.refusal(*next(iter(replicates.items())), inputs)
    settled = {each.name: screening.REPLICATE for found in replicates.values() for each in found}
    others = screening.Others(inputs)
    verdicts = {}
    told = collections.defaultdict(list)
    for each in inputs:
        if each.spec.is_included or each.spec.is_kind_given:
            continue
        is_first = each.cells is first
        verdict = settled.get(each.name)
        if verdict := verdict or screening.identify(each, others, is_first, is_first and has_index):
            verdicts[each.name] = verdict
            if each.cells.header or verdict.what != screening.EMPTY:
                told[verdict.what].append(repr(each.name))
    for what, names in told.items():
        listed = listing(names, _MOST_LISTED)
        warn(f"Set aside as {what}: {listed}. To use such a column, name it with --include.")
    return verdicts


def _set_aside(column: Candidate, verdict: Verdict) -> ColumnSpec:
    spec = column.spec.set_aside(verdict.role, verdict.reason, flag("include", column.name))
    if verdict.what == screening.CONSTANT and not screening.is_stamp(column):
        is_worded = column.spec.in_words
        value = column.spec.as_words(column.present[:1])[0] if is_worded else column.first
        return dataclasses.replace(spec, value=value)
    return spec


def _with_codes(columns: list[Candidate]) -> list[Candidate]:
    """Record the missing-value codes found in each column, and those to expect in new data."""
    found = codes.find_codes([each for each in columns if not each.spec.is_included])
    everywhere = {code for own in found.values() for code in own}
    coded = []
    for each in columns:
        if own := found.get(each.name):
            each = each.but(found_codes=(*each.spec.found_codes, *own))
        if everywhere and not each.spec.is_included:
            others = everywhere - set(each.spec.found_codes)
            each = each.but(expected_codes=tuple(codes.codes_to_expect(each, others)))
        coded.append(each)
    return coded


def _with_spelling(column: Candidate) -> Candidate:
    if column.spec.holds_words:
        return column
    return column.but(format=spelled_like(column.spec.format, column.cells, column.values))


def _best_id(
    aside: list[Candidate], verdicts: dict[str, Verdict], has_index: bool
) -> GridColumn | None:
    """Choose the column that names the rows, preferring one whose values are unique.

    If there is none, and no index either, ids that repeat will do, such as a patient's.
    """
    ids = [each.cells for each in aside if verdicts[each.name].what == screening.IDS]
    counters = [each.cells for each in aside if verdicts[each.name].what == screening.ROW_NUMBERS]
    repeating = ids[0] if ids and not has_index else None
    return next(filter(_is_unique, (*ids, *counters)), repeating)


def _is_unique(column: GridColumn) -> bool:
    """Tell whether no cell of a column repeats. Those of empty rows don't count."""
    text = column.cells.filter(pc.not_equal(column.cells, ""))
    return len(pc.unique(text)) == len(text) > _NEARLY_ALL * len(column)
