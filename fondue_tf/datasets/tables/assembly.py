"""Making a `Dataset` from columns as they were read."""

import collections
import dataclasses
import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow.compute as pc

from fondue_tf import backend
from fondue_tf.datasets.arrays import check_shape
from fondue_tf.datasets.blocks import chunks
from fondue_tf.datasets.counts import looks_like_counts
from fondue_tf.datasets.dataset import Dataset
from fondue_tf.datasets.options import ReadOptions
from fondue_tf.datasets.strings import category_key, normalize
from fondue_tf.datasets.tables import parsing, screening
from fondue_tf.datasets.tables.constants import changed_columns
from fondue_tf.datasets.tables.features import Feature, as_category, read_feature, read_with_levels
from fondue_tf.datasets.tables.parsing import RawColumn, Table
from fondue_tf.datasets.tables.selection import Selection, select
from fondue_tf.errors import DataError, listing, warn
from fondue_tf.records import limits

_MOST_WARNINGS = 10


def assemble(
    table: Table, options: ReadOptions, *, screen: bool = True, labels: np.ndarray | None = None
) -> Dataset:
    """Make a dataset from the columns that the options choose.

    `screen` sets aside the columns that measure nothing. Without `labels`, a column of few values
    that the options leave out gives them.
    """
    columns, name, ids, notes = table.columns, table.name, table.ids, table.notes
    chosen = select(columns, options)
    features, covariates = read_features(chosen, options, table.separator)
    id_column, constants, changed = chosen.id_column, {}, None
    if screen and features and not (options.columns or options.shape or options.trained):
        first = features[0] if features[0].column is columns[0] else None
        is_index = not columns[0].named and any(column.named for column in columns)
        features, aside = screening.screen(features, chosen.included, first if is_index else None)
        id_column = id_column or _best_id(aside, has_index=ids is not None)
        constants = {feature.name: feature.first for feature in aside.get(screening.CONSTANT, [])}
    if options.trained and options.trained.constants:
        changed = changed_columns(columns, options.trained.constants, options.na_values or ())
    if not features:
        raise DataError(
            f"{name} has no column of numbers or categories left to use. Name some with "
            "--include; if the file was split wrongly, give --separator or --header_row."
        )
    count = len(features[0].values)
    check_shape((count, len(features)))
    for feature in features + covariates:
        check_feature(feature, options)
    labels = likely_label(chosen.excluded) if labels is None else labels
    id_name, row_ids = _ids(id_column) if id_column else ids or (None, np.arange(count))
    kept = _rows_to_keep(features + covariates, options.missing or "impute")
    unused = len(columns) - len(features) - len(covariates)
    data = as_dataset(features, chosen, name, row_ids, kept)
    # Among thousands of genes, some have a far count of 99 by chance.
    _warn_of_codes(covariates if looks_like_counts(data.inputs) else features + covariates)
    return dataclasses.replace(
        data,
        labels=None if labels is None else labels[kept],
        id_column=id_name,
        constants=constants,
        changed=None if changed is None else changed[kept],
        positions=None if isinstance(kept, slice) else np.flatnonzero(kept),
        notes=(f"{unused:,} more not used", *notes) if unused else notes,
        na_values=options.na_values or (),
        covariates=as_dataset(covariates, chosen, name, row_ids, kept) if covariates else None,
    )


def read_features(
    chosen: Selection, options: ReadOptions, separator: str | None = None
) -> tuple[list[Feature], list[Feature]]:
    """Read the chosen inputs and covariates as numbers, each by its kind."""
    na_values = frozenset(map(normalize, options.na_values or ()))
    missing, numeric = parsing.MISSING_VALUES | na_values, []
    for column in chosen.inputs + chosen.covariates:
        if chosen.kinds.get(column.name) == "category" and column.numbers is None:
            column.numbers = parsing.plain_numbers(column.text, missing)  # 2a is not 2.
        elif column.name not in chosen.levels:
            numeric.append(column)
    parsing.read_numbers(numeric, options.decimal, missing, separator)

    def read(column: RawColumn, is_covariate: bool) -> Feature:
        if known := chosen.levels.get(column.name):
            return read_with_levels(column, known, na_values)
        feature, kind = read_feature(column, na_values), chosen.kinds.get(column.name)
        if feature.levels and kind in ("real", "ordered"):
            raise DataError(
                f"--kinds makes {column.name!r} {kind}, but it holds text such as "
                f"{feature.levels[-1]!r}. Write its values as numbers, or make it a category."
            )
        if is_covariate and not (kind or options.trained):  # Batches are often numbered.
            kind = "category" if screening.are_few_whole_numbers(feature.present) else None
        return as_category(feature) if kind == "category" else feature

    return [read(c, False) for c in chosen.inputs], [read(c, True) for c in chosen.covariates]


def as_dataset(
    features: list[Feature], chosen: Selection, name: str, ids: np.ndarray, kept: np.ndarray | slice
) -> Dataset:
    """Put some rows of the features side by side."""
    inputs = np.empty((len(ids), len(features)))

    def fill(part: slice) -> None:  # by blocks of rows, as whole columns would thrash the cache
        inputs[part] = np.array([feature.values[part] for feature in features]).T

    with ThreadPoolExecutor(backend.cpu_count()) as pool:
        list(pool.map(fill, chunks(*inputs.shape)))
    return Dataset(
        inputs[kept],
        None,
        ids[kept],
        name,
        columns=tuple(feature.name for feature in features),
        categories={f.name: f.levels for f in features if f.levels},
        kinds={f.name: chosen.kinds[f.name] for f in features if f.name in chosen.kinds},
    )


def likely_label(
    columns: Sequence[RawColumn], most: int = parsing.SMALL_CATEGORY
) -> np.ndarray | None:
    """Return the text of the first column that has few values, or None."""
    for column in columns:
        found, index = parsing.distinct(column.cells())
        if 1 < len(found) <= min(most, len(index) / 2):
            return np.array([cell.strip() for cell in found])[index]
    return None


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
    ids = column.numbers if column.text is None else pc.utf8_ltrim(column.text, " ").to_numpy()
    return column.name, np.asarray(ids)


def check_feature(feature: Feature, options: ReadOptions) -> None:
    """Refuse infinity and too many categories, and warn of merged spellings."""
    name, values, present = feature.name, feature.values, feature.present
    if feature.merged:
        pairs = listing([f"{cell!r} as {level!r}" for cell, level in feature.merged])
        warn(f"In column {name!r}, read {pairs}. If they are different categories, rename them.")
    if feature.levels:
        if not options.trained:
            remedy = "Leave it out, or group its values."
            count = len(feature.levels)
            limits.check_limit(count, limits.MAX_CATEGORIES, f"values in {name!r}", remedy)
            if len(set(map(category_key, feature.levels))) < count:
                spellings = listing(list(map(repr, feature.levels)))
                warn(
                    f"In column {name!r}, read {spellings} as different categories. If they are "
                    "one, spell them alike."
                )
        return
    if len(present) < len(values) and np.isinf(values).any():
        raise DataError(
            f"Column {name!r} has infinity in data row {np.isinf(values).argmax() + 1}. Correct "
            "it, or read it as a missing value with --na_values=inf,-inf."
        )


def _warn_of_codes(features: list[Feature]) -> None:
    found = collections.defaultdict(list)
    for feature in features:
        if not feature.levels and len(present := feature.present):
            for code in screening.missing_value_codes(present):
                found[code].append(feature)
    for code, (first, *others) in itertools.islice(found.items(), _MOST_WARNINGS):
        more = f" So do {listing([repr(other.name) for other in others])}." if others else ""
        warn(
            f"Column {first.name!r} has {code:.10g} in {np.sum(first.values == code):,} of its "
            f"rows, far from its other values.{more} If that marks a missing value, pass "
            f"--na_values={code:.10g}."
        )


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
