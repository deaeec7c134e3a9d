"""Making a `Dataset` from columns as they were read."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow.compute as pc

from fondue_tf import backend
from fondue_tf.data.blocks import chunks
from fondue_tf.data.counts import looks_like_counts
from fondue_tf.data.dataset import Dataset
from fondue_tf.data.options import ReadOptions
from fondue_tf.datasets.tables import codes, parsing, reading, screening, summaries
from fondue_tf.datasets.tables.constants import changed_columns
from fondue_tf.datasets.tables.features import Feature
from fondue_tf.datasets.tables.parsing import RawColumn, Table
from fondue_tf.datasets.tables.selection import Selection, select
from fondue_tf.datasets.tables.spelling import spelling_of
from fondue_tf.errors import DataError, listing, warn
from fondue_tf.readers.arrays import check_shape


def assemble(table: Table, options: ReadOptions, *, screen: bool = True) -> Dataset:
    """Make a dataset from the columns that the options choose.

    `screen` sets aside the rows and columns that measure nothing.
    """
    columns, name, notes, size = table.columns, table.name, table.notes, table.columns[0].size
    chosen, rows = select(columns, options), np.arange(size)
    features, covariates = reading.read_features(chosen, options, table.separator)
    id_column, constants, changed, same = chosen.id_column, {}, None, []
    is_new = bool(features) and not (options.shape or options.trained)
    if screen and is_new:
        summaries.refuse_square(features, name)
        if len(totals := summaries.total_rows(columns, features, chosen.included)):
            for column in columns:
                column.keep(np.delete(rows, totals))
            rows = np.delete(rows, totals)
            features, covariates = reading.read_features(chosen, options, table.separator)
    if screen and is_new and not options.columns:
        features, aside = screening.screen(features, {*chosen.included, *chosen.kinds}, columns)
        id_column = id_column or _best_id(aside, has_index=table.ids is not None)
        same = aside.get(screening.CONSTANT, [])
        constants = {f.name: f.first for f in same if not screening.is_stamp(f)}
    if options.trained and options.trained.constants:
        changed = changed_columns(columns, options.trained.constants, options.na_values or ())
    if not features:
        raise DataError(
            f"{name} has no column of numbers or categories left to use. Name some with "
            "--include; if the file was split wrongly, give --separator or --header_row."
        )
    check_shape((len(rows), len(features)))
    na_values = options.na_values or ()
    # Among thousands of genes, some have a far count of 99 by chance.
    is_counts = options.genes is not None or looks_like_counts(first_rows(features))
    if is_new and not is_counts:
        found = codes.find_codes(
            [f for f in features + covariates if f.name not in chosen.included]
        )
        na_values += tuple(f"{n}:{code:.15g}" for n, each in found.items() for code in each)
        features, covariates = (_without(found, each) for each in (features, covariates))
    for feature in features:
        reading.check_feature(feature, options)
    for feature in covariates:
        reading.check_covariate(feature, options)
    labels = reading.read_labels(columns, options.label, options) if options.label else None
    used = {feature.name for feature in features + covariates}
    used |= {f.name for f in same} | {*((options.trained and options.trained.constants) or ())}
    others = [column for column in columns if column.name not in used]
    id_name, ids = (table.ids[0], table.ids[1][rows]) if table.ids else (None, rows)
    id_name, ids = _ids(id_column) if id_column else (id_name, ids)
    kept = _rows_to_keep(features + covariates, options.missing or "impute")
    is_spelled = screen and not options.shape and (options.trained or not is_counts)
    numbers = [feature for feature in features if is_spelled and not feature.levels]
    unused = len(columns) - len(features) - len(covariates)
    return dataclasses.replace(
        as_dataset(features, chosen, name, ids, kept),
        labels=None if labels is None else labels[kept],
        aside={column.name: _as_array(column)[kept] for column in others},
        id_column=id_name,
        included=tuple(sorted(chosen.included)),
        spellings={f.name: spelling_of(f.column, f.values) for f in numbers},
        constants=constants,
        changed=None if changed is None else changed[kept],
        positions=None if len(rows[kept]) == size else rows[kept],
        notes=(f"{unused:,} more not used", *notes) if unused else notes,
        na_values=na_values,
        covariates=as_dataset(covariates, chosen, name, ids, kept) if covariates else None,
    )


def first_rows(features: list[Feature]) -> np.ndarray:
    """Return enough rows to tell what kind of table this is."""
    return np.array([feature.values[:200] for feature in features]).T


def _without(found: dict[str, list[float]], features: list[Feature]) -> list[Feature]:
    return [
        f._replace(values=np.where(np.isin(f.values, found[f.name]), np.nan, f.values))
        if f.name in found
        else f
        for f in features
    ]


def as_dataset(
    features: list[Feature], chosen: Selection, name: str, ids: np.ndarray, kept: np.ndarray | slice
) -> Dataset:
    """Put some rows of the features side by side."""
    inputs = np.empty((len(ids), len(features)))

    def fill(part: slice) -> None:  # by blocks of rows, as whole columns would thrash the cache
        inputs[part] = np.array([feature.values[part] for feature in features]).T

    with ThreadPoolExecutor(backend.cpu_count()) as pool:
        list(pool.map(fill, chunks(*inputs.shape)))
    sides = [None if f.levels else f.column.censored for f in features]
    censored = None
    if any(side is not None for side in sides):
        censored = np.column_stack([np.zeros(len(ids), np.int8) if s is None else s for s in sides])
    return Dataset(
        inputs[kept],
        None,
        ids[kept],
        name,
        columns=tuple(feature.name for feature in features),
        categories={f.name: f.levels for f in features if f.levels},
        kinds={f.name: chosen.kinds[f.name] for f in features if f.name in chosen.kinds},
        censored=None if censored is None else censored[kept],
    )


def _as_array(column: RawColumn) -> np.ndarray:
    """Return a column's numbers if it has plain ones, and otherwise its text."""
    numbers = column.numbers
    if numbers is None:
        numbers = parsing.plain_numbers(column.text, column.na_values)
    # A float would merge long ids.
    if numbers is None or (np.abs(numbers) > 2**53).any():
        return column.cells().to_numpy()
    return numbers.astype(float, copy=False)


def _best_id(aside: dict[str, list[Feature]], has_index: bool) -> RawColumn | None:
    """Choose a unique column or, failing that and an index, ids that repeat, as a patient's do."""
    ids = aside.get(screening.IDS, [])
    candidates = (*ids, *aside.get(screening.ROW_NUMBERS, []))
    unique = (f.column for f in candidates if _is_unique(f.column))
    return next(unique, ids[0].column if ids and not has_index else None)


def _is_unique(column: RawColumn) -> bool:
    """Tell whether no cell of a column repeats. Those of empty rows don't count."""
    text = column.cells().filter(pc.not_equal(column.cells(), ""))
    return len(pc.unique(text)) == len(text) > 0.9 * column.size


def _ids(column: RawColumn) -> tuple[str, np.ndarray]:
    """Return ids as they were written, so that 007 stays 007."""
    if column.text is not None and column.type in ("i", "u"):  # They have gaps.
        return column.name, np.array(
            [int(c) if c else None for c in column.text.to_pylist()], object
        )
    ids = column.numbers if column.text is None else pc.utf8_ltrim(column.text, " ").to_numpy()
    return column.name, np.asarray(ids)


def _rows_to_keep(features: list[Feature], missing: str) -> np.ndarray | slice:
    empty = {f.name: found for f in features if (found := np.isnan(f.values)).any()}
    if not empty:
        return slice(None)
    rows = np.logical_or.reduce(list(empty.values()))
    counts = {name: int(found.sum()) for name, found in empty.items()}
    where = listing([f"{count:,} in {name!r}" for name, count in counts.items()])
    what = f"{sum(counts.values()):,} missing values (NaN) in {rows.sum():,} of its rows: {where}"
    if missing == "error":
        raise DataError(f"The data has {what}. Pass --missing=impute or --missing=drop.")
    if missing == "impute":
        warn(f"The data has {what}. Those rows are kept; --missing=drop leaves them out.")
        blank = np.logical_and.reduce(list(empty.values()))
        if len(empty) == len(features) and blank.any():
            warn(
                f"There is no value in {blank.sum():,} of the rows, such as data row "
                f"{blank.argmax() + 1}. They keep their place in outputs, and are not trained on."
            )
        return slice(None)
    if rows.all():
        raise DataError(f"No row is whole: {what}. Use --missing=impute, or --exclude columns.")
    warn(f"Dropped the rows with {what}.")
    return ~rows
