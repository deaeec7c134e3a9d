"""The options for an array that has no column names: `transpose`, `series` and those of columns."""

import dataclasses

import numpy as np

from fondue_tf.data import counts
from fondue_tf.data.dataset import Dataset
from fondue_tf.data.memory import check_memory
from fondue_tf.data.options import COLUMNS, IMAGES, ReadOptions
from fondue_tf.data.sparse import SparseRows
from fondue_tf.errors import ConfigError, DataError
from fondue_tf.readers import arrays

_MOST_SENSORS = 16


def finish(data: Dataset, options: ReadOptions) -> Dataset:
    """Apply the options to an array, which otherwise stays as it was given."""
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
    given = {name for name in COLUMNS if getattr(options, name) is not None}
    if given:
        return _with_columns(data, options, given)
    arrays.refuse_missing(data)
    return data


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
        series_shape=(times, sensors),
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
    from fondue_tf.datasets.tables import assembly, selection
    from fondue_tf.datasets.tables.parsing import RawColumn, Table

    names = data.columns or tuple(map(str, range(data.inputs.shape[1])))
    test = data.test and _with_columns(data.test, options, given)
    # These options go by a column's name, so the names must stay.
    named = data.columns or options.kinds or options.covariates or options.trained
    stays_sparse = given <= {"columns", "exclude", "include", "trained", "missing"} and not (
        options.trained and (options.trained.covariates or options.trained.categories)
    )
    if isinstance(data.inputs, SparseRows) and stays_sparse and data.inputs.is_finite():
        chosen = selection.select([RawColumn(name) for name in names], options).inputs
        places = np.array([int(column.name) for column in chosen], int)
        matrix = counts.take_columns(counts.as_csr(data.inputs.matrix), places, float)
        columns = tuple(column.name for column in chosen) if named else None
        table = arrays.from_array(matrix, data.name, data.labels)
        return dataclasses.replace(table, columns=columns, test=test)
    check_memory(16 * len(data) * len(names), data.name)
    whole = [RawColumn(name, numbers=v) for name, v in zip(names, data.inputs[:].T, strict=True)]
    strict = dataclasses.replace(options, missing=options.missing or "error", label=None)
    source = Table(whole, data.name, notes=data.notes)
    table = assembly.assemble(source, strict, screen=False)
    rows = slice(None) if table.positions is None else table.positions
    return dataclasses.replace(
        table,
        labels=None if data.labels is None else data.labels[rows],
        columns=table.columns if named else None,
        test=test,
        series_shape=data.series_shape if table.columns == names else None,
    )
