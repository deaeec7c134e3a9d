"""The options for an array that has no column names: `transpose`, `series` and those of columns."""

import dataclasses
from typing import TYPE_CHECKING

import numpy as np

from fondue_tf.data import counts
from fondue_tf.data.column_spec import ColumnSpec
from fondue_tf.data.dataset import Dataset
from fondue_tf.data.memory import check_memory
from fondue_tf.data.names import Names
from fondue_tf.data.options import COLUMNS, IMAGES, ReadOptions
from fondue_tf.data.sparse import SparseRows
from fondue_tf.data.table_spec import TableSpec
from fondue_tf.errors import ConfigError, DataError
from fondue_tf.readers import arrays

if TYPE_CHECKING:
    from fondue_tf.data.grid import Grid

_MOST_SENSORS = 16


def for_training(data: Dataset, options: ReadOptions) -> Dataset:
    """Apply the options to an array, which otherwise stays as it was given."""
    data = _laid_out(data, options)
    if given := _given(options):
        return _with_columns(data, options, given)
    arrays.refuse_missing(data)
    return data


def for_model(data: Dataset, spec: TableSpec, options: ReadOptions) -> Dataset:
    """Read a bare array for a trained model.

    The array holds either the model's inputs in order, or all the columns of the training array.
    """
    data = _laid_out(data, options)
    test = data.test and for_model(data.test, spec, options.without("series", "transpose"))
    if data.is_image:
        return data
    names = _names_of(data)
    if options.columns or options.exclude:
        places = _chosen_places(names, options)
    elif len(names) > len(spec.inputs) and names == tuple(c.name for c in spec.columns):
        places = np.array([names.index(name) for name in spec.inputs])
    else:
        places = np.arange(len(names))
    data = dataclasses.replace(_take(data, places), test=test)
    missing = options.missing or spec.missing
    has_codes = spec.na_values or any(column.found_codes for column in spec.columns)
    if len(places) != len(spec.inputs) or not (missing or has_codes):
        arrays.refuse_missing(data)
        return data
    if not has_codes and missing == "impute" and _is_finite_and_sparse(data):
        return data
    from fondue_tf.datasets import tables

    # Build a spec of numeric columns named by their positions in this array, which is how
    # `na_values` refers to them.
    columns = [
        ColumnSpec(names[place], found_codes=(*own.found_codes, *own.expected_codes))
        for place, own in zip(places, map(spec.__getitem__, spec.inputs), strict=True)
    ]
    inputs = tuple(column.name for column in columns)
    own = TableSpec(tuple(columns), inputs, na_values=spec.na_values)
    read = tables.as_dataset(own.read(_grid_of(data, inputs)), missing or "error")
    return _like_array(read, data, is_named=bool(data.columns), test=test)


def _laid_out(data: Dataset, options: ReadOptions) -> Dataset:
    if options.series:
        data = _as_series(data)
    if data.is_image:
        options.allow("images", *IMAGES, "key", "shape")
        if not (options.image_size or options.channels):
            _check_not_series(data)
    if options.transpose:
        inputs = data.inputs
        turned = inputs.matrix.T if isinstance(inputs, SparseRows) else inputs.T
        data = dataclasses.replace(arrays.from_array(turned, data.name), mapped=data.mapped)
    return data


def _given(options: ReadOptions) -> set[str]:
    return {name for name in COLUMNS if getattr(options, name) is not None}


def _as_series(data: Dataset) -> Dataset:
    """Lay each row's times and sensors side by side, as named columns."""
    if not data.is_image or data.inputs.shape[3] != 1:
        raise ConfigError(
            f"--series needs an array of (rows, times, sensors), and {data.name} has shape "
            f"{data.inputs.shape}. Reshape it, or leave out --series."
        )
    count, times, sensors, _ = data.inputs.shape
    arrays.check_shape((count, times * sensors))
    return dataclasses.replace(
        data,
        inputs=data.inputs.reshape(count, -1),
        columns=tuple(f"t{time}_s{sensor}" for time in range(times) for sensor in range(sensors)),
        test=data.test and _as_series(data.test),
        notes=(*data.notes, f"{times:,} times of {sensors:,} sensors"),
        spec=TableSpec(is_series=True),
    )


def _check_not_series(data: Dataset) -> None:
    """Refuse grey images that are very narrow, or whose columns of pixels differ in scale."""
    _, times, sensors, channels = data.inputs.shape
    if channels > 1 or data.inputs.dtype == np.uint8:
        return
    narrow = sensors <= _MOST_SENSORS and times >= 2 * sensors
    with np.errstate(all="ignore"):
        spread = data.inputs[:200, :, :, 0].std(axis=(0, 1), dtype=float)
    jumps = np.abs(np.diff(np.log10(spread[spread > 0])))[1:-1]  # An image's border may be blank.
    if narrow or (len(jumps) and np.mean(jumps > 0.7) > 0.3):
        raise DataError(
            f"{data.name} could be images of {times}×{sensors}, or (rows, times, sensors). Pass "
            "--channels=1 for images, or --series, so that each sensor has its own scale."
        )


def _with_columns(data: Dataset, options: ReadOptions, given: set[str]) -> Dataset:
    """Read an array as a table whose columns are named by their places."""
    from fondue_tf.datasets import tables
    from fondue_tf.detection.table_spec import infer_spec

    names = _names_of(data)
    test = data.test and _with_columns(data.test, options, given)
    if _is_finite_and_sparse(data) and given <= {"columns", "exclude", "include", "missing"}:
        places = _chosen_places(names, options)
        spec = TableSpec(tuple(map(ColumnSpec, names)), names, missing=options.missing)
        spec = spec.with_inputs([names[place] for place in places], {})
        return dataclasses.replace(_take(data, places), spec=spec, test=test)
    strict = options.without("label")
    spec, grid, _ = infer_spec(_grid_of(data, names), strict, screen=False)
    spec = dataclasses.replace(spec, is_series=bool(data.spec) and spec.inputs == names)
    read = tables.as_dataset(spec.read(grid), options.missing or "error")
    if (weights := tables.read_weights(grid, options)) is not None:
        kept = slice(None) if read.positions is None else read.positions
        read = dataclasses.replace(read, weights=weights[kept])
    # These options go by a column's name, so the names must stay.
    is_named = bool(data.columns or options.kinds or options.covariates)
    return _like_array(read, data, is_named, test)


def _names_of(data: Dataset) -> tuple[str, ...]:
    return data.columns or tuple(map(str, range(data.inputs.shape[1])))


def _is_finite_and_sparse(data: Dataset) -> bool:
    return isinstance(data.inputs, SparseRows) and data.inputs.is_finite()


def _chosen_places(names: tuple[str, ...], options: ReadOptions) -> np.ndarray:
    """Return the places of the columns that `columns`, `include` and `exclude` leave."""
    own = Names(names)
    excluded = {own.find(name, "--exclude names") for name in options.exclude or ()}
    included = [own.find(name, "--include names") for name in options.include or ()]
    chosen = [own.find(name, "--columns names") for name in options.columns or names]
    places = {name: place for place, name in enumerate(names)}
    kept = [name for name in dict.fromkeys([*chosen, *included]) if name not in excluded]
    return np.array([places[name] for name in kept], int)


def _take(data: Dataset, places: np.ndarray) -> Dataset:
    """Keep some of an array's columns. A sparse one stays sparse."""
    if np.array_equal(places, np.arange(data.inputs.shape[1])):
        return data
    if isinstance(data.inputs, SparseRows):
        inputs = counts.take_columns(counts.as_csr(data.inputs.matrix), places, float)
    else:
        inputs = data.inputs[:, places]
    columns = data.columns and tuple(data.columns[place] for place in places)
    return dataclasses.replace(arrays.from_array(inputs, data.name, data.labels), columns=columns)


def _grid_of(data: Dataset, names: tuple[str, ...]) -> "Grid":
    from fondue_tf.data.grid import Grid, GridColumn

    check_memory(16 * len(data) * len(names), data.name)
    pairs = zip(names, data.inputs[:].T, strict=True)
    columns = [GridColumn(name, numbers=numbers) for name, numbers in pairs]
    return Grid(columns, data.name, notes=data.notes)


def _like_array(read: Dataset, array: Dataset, is_named: bool, test: Dataset | None) -> Dataset:
    """Copy an array's labels and test split to the table that was read from it."""
    rows = slice(None) if read.positions is None else read.positions
    return dataclasses.replace(
        read,
        labels=None if array.labels is None else array.labels[rows],
        columns=read.columns if is_named else None,
        test=test,
    )
