"""From columns as read to a `Dataset`: choosing them, setting litter aside, and handling gaps."""

import collections
import contextlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from fondue_tf import backend
from fondue_tf.datasets.arrays import check_shape
from fondue_tf.datasets.blocks import chunks
from fondue_tf.datasets.dataset import Dataset
from fondue_tf.datasets.options import ReadOptions
from fondue_tf.datasets.tables import cells, litter
from fondue_tf.datasets.tables.cells import Column
from fondue_tf.datasets.wording import category_key, tidy
from fondue_tf.errors import DataError, listing, warn
from fondue_tf.records import limits


class _Feature(NamedTuple):
    """A column as numbers. A category's are positions among its `levels`."""

    column: Column
    values: np.ndarray
    levels: tuple[str, ...] = ()


def assemble(
    columns: list[Column],
    name: str,
    options: ReadOptions,
    *,
    screen: bool = True,
    ids: tuple[str, np.ndarray] | None = None,
    labels: np.ndarray | None = None,
    notes: tuple[str, ...] = (),
) -> Dataset:
    """Make a dataset. `screen` sets litter aside; `ids` names the rows unless a column does."""
    _make_names_distinct(columns)
    chosen, id_column = _choose(columns, options)
    gaps = cells.GAPS | {tidy(value) for value in options.na_values or ()}
    cells.read_numbers(chosen, options.decimal, gaps)
    features = [_feature(column, gaps) for column in chosen]
    if screen and not (options.columns or options.shape or options.trained):
        features, aside = _without_litter(features, any(column.named for column in columns))
        id_column = id_column or _best_id(aside, has_index=ids is not None)
    if not features:
        raise DataError(
            f"{name} has no column of numbers or small categories left to use. Name some with "
            "--columns; if the file was split wrongly, give --separator or --header_row."
        )
    count = len(features[0].values)
    check_shape((count, len(features)))
    for feature in features:
        _check(feature)
    id_name, row_ids = _ids(id_column) if id_column else ids or (None, np.arange(count))
    kept = _rows_to_keep(features, options.missing or "impute")
    inputs = np.empty((count, len(features)))

    def fill(part: slice) -> None:  # by blocks of rows, as whole columns would thrash the cache
        inputs[part] = np.array([feature.values[part] for feature in features]).T

    with ThreadPoolExecutor(backend.cpu_count()) as pool:
        list(pool.map(fill, chunks(count, len(features))))
    unused = len(columns) - len(features)
    return Dataset(
        inputs[kept],
        None if labels is None else labels[kept],
        row_ids[kept],
        name,
        columns=tuple(feature.column.name for feature in features),
        categories={f.column.name: f.levels for f in features if f.levels},
        id_column=id_name,
        notes=(f"{unused:,} more not used", *notes) if unused else notes,
        na_values=options.na_values or (),
    )


def _choose(columns: list[Column], options: ReadOptions) -> tuple[list[Column], Column | None]:
    """The columns that the options leave to use, and the one that they say names the rows."""
    id_column = None
    if options.id_column:
        id_column = find([options.id_column], columns, "--id_column names")[0]
    if trained := options.trained:
        if trained.id_column and not id_column:
            with contextlib.suppress(DataError):
                id_column = find([trained.id_column], columns, "names the rows")[0]
        return find(trained.columns, columns, "the model needs"), id_column
    left_out = {
        id(c) for c in (*find(options.exclude or (), columns, "--exclude names"), id_column)
    }
    chosen = find(options.columns, columns, "--columns names") if options.columns else columns
    return [column for column in chosen if id(column) not in left_out], id_column


def find(names: Sequence[str], columns: Sequence[Column], wanted_by: str) -> list[Column]:
    """The columns of some names. Case, spaces and underscores count only where they must."""
    exact = {column.name: column for column in columns}
    loose = collections.defaultdict(list)
    for column in columns if names else ():
        loose[tidy(column.name, as_name=True)].append(column)
    found = {}
    for name in names:
        matches = [exact[name]] if name in exact else loose[tidy(name, as_name=True)]
        if len(matches) != 1:
            raise DataError(
                f"The table has no {'one ' if matches else ''}column {name!r}, which {wanted_by}. "
                f"It has: {listing(list(map(repr, exact)), 30)}."
            )
        found[matches[0].name] = matches[0]
    return list(found.values())


def _make_names_distinct(columns: list[Column]) -> None:
    seen: set[str] = set()
    # Named columns first: a header of 0, 1, 2 keeps its 0 beside an unnamed index.
    for position, column in sorted(enumerate(columns), key=lambda pair: not pair[1].named):
        while column.name in seen:
            column.name += f".{position}"
        seen.add(column.name)


def _feature(column: Column, gaps: frozenset[str]) -> _Feature:
    if column.numbers is not None:
        values = column.numbers.astype(float, copy=False)
        for gap in gaps - cells.GAPS:  # -9999 also stands for -9999.0
            with contextlib.suppress(ValueError):
                values = np.where(values == float(gap), np.nan, values)
        return _Feature(column, values)
    found, index = cells.distinct(column.text)
    tidied = ["" if tidy(cell) in gaps else category_key(cell) for cell in found]
    spellings = {key: cell.strip() for key, cell in reversed(list(zip(tidied, found, strict=True)))}
    codes = {key: code for code, key in enumerate(sorted(set(tidied) - {""}))}
    values = np.array([codes.get(key, np.nan) for key in tidied], float)[index]
    return _Feature(column, values, tuple(spellings[key] for key in codes))


def _present(values: np.ndarray) -> np.ndarray:
    finite = np.isfinite(values)
    return values if finite.all() else values[finite]


def _without_litter(
    features: list[_Feature], has_header: bool
) -> tuple[list[_Feature], dict[str, list[_Feature]]]:
    """The features that measure something, and the others by their kind."""
    kept, aside = [], collections.defaultdict(list)
    for position, feature in enumerate(features):
        column, values = feature.column, _present(feature.values)
        if not len(values):
            kind: str | None = "empty"
        elif feature.levels:
            kind = litter.in_text(column, list(map(tidy, feature.levels)), len(values))
        else:
            kind = litter.in_numbers(column, values, position, has_header)
        if kind is None:
            kept.append(feature)
        elif column.named or kind != "empty":
            aside[kind].append(feature)
    for kind, group in aside.items():
        names = listing([repr(feature.column.name) for feature in group], 50)
        warn(f"Set aside as {kind}: {names}. --columns lists the columns to use.")
    return kept, aside


def _best_id(aside: dict[str, list[_Feature]], has_index: bool) -> Column | None:
    """A unique column, or failing that and an index, ids that repeat, as a patient's do."""
    ids = aside.get(litter.IDS, [])
    candidates = (*ids, *aside.get(litter.ROW_NUMBERS, []))
    unique = (f.column for f in candidates if len(np.unique(_ids(f.column)[1])) == len(f.values))
    return next(unique, ids[0].column if ids and not has_index else None)


def _ids(column: Column) -> tuple[str, np.ndarray]:
    """Ids as they were written, so that 007 stays 007."""
    ids = column.numbers if column.text is None else column.text.to_numpy()
    return column.name, np.asarray(ids)


def _check(feature: _Feature) -> None:
    name, values = feature.column.name, feature.values
    if feature.levels:
        remedy = "Leave it out, or group its values."
        limits.check_limit(
            len(feature.levels), limits.MAX_CATEGORIES, f"values in {name!r}", remedy
        )
        return
    present = _present(values)
    if len(present) < len(values) and np.isinf(values).any():
        raise DataError(
            f"Column {name!r} has infinity in data row {np.isinf(values).argmax() + 1}. Correct "
            "it, or read it as a gap with --na_values=inf,-inf."
        )
    for code in litter.gap_codes(present) if len(present) else ():
        warn(
            f"Column {name!r} has {code:.10g} in {np.sum(values == code):,} of its rows, far from "
            f"its other values. If that marks a gap, pass --na_values={code:.10g}."
        )


def _rows_to_keep(features: list[_Feature], missing: str) -> np.ndarray | slice:
    gaps = {f.column.name: found for f in features if (found := np.isnan(f.values)).any()}
    if not gaps:
        return slice(None)
    rows = np.logical_or.reduce(list(gaps.values()))
    counts = {name: int(found.sum()) for name, found in gaps.items()}
    where = listing([f"{count:,} in {name!r}" for name, count in counts.items()])
    what = f"{sum(counts.values()):,} missing values (NaN) in {rows.sum():,} rows: {where}"
    if missing == "error":
        raise DataError(f"The data has {what}. Pass --missing=impute or --missing=drop.")
    if missing == "impute":
        warn(f"Filled {what}, with each column's mean. --missing=drop leaves those rows out.")
        return slice(None)
    if rows.all():
        raise DataError(f"No row is whole: {what}. Use --missing=impute, or --exclude columns.")
    warn(f"Dropped the rows with gaps: {what}.")
    return ~rows
