"""Reading new data for a model. What its training decided is applied, and nothing is guessed."""

import dataclasses
from typing import Any

import numpy as np

from fondue_tf.data.dataset import Dataset
from fondue_tf.data.names import Names
from fondue_tf.data.options import IMAGES, ReadOptions
from fondue_tf.data.sparse import SparseRows
from fondue_tf.data.table_spec import TableSpec
from fondue_tf.datasets import bare, loading, shift
from fondue_tf.errors import ConfigError
from fondue_tf.preprocessing import Schema
from fondue_tf.readers import sources


def load_for(schema: Schema, source: Any, *, allow_shift: bool = False, **given: Any) -> Dataset:
    """Read a source into the columns and categories of the data that a schema was fitted on.

    Args:
        schema: A model's `preprocessing`.
        source: Anything that `load_data` reads.
        allow_shift: Whether only to warn of data that is in another unit, or far out of range.
        given: The options of `load_data`.
    """
    options = schema.read_options(source, **given)
    if schema.spec is None:
        data = loading.read(source, options)
    else:
        with loading.reading(source):
            data = _read(source, _with_options(schema.spec, options), schema.has_names, options)
        data = loading.finish(data, source, options)
    data = dataclasses.replace(schema.align(data), test=data.test and schema.align(data.test))
    shift.check(schema, data, allow_shift)
    return data


def _with_options(spec: TableSpec, options: ReadOptions) -> TableSpec:
    """Return the spec with the `include` and `na_values` options given for the new data."""
    names = Names(column.name for column in spec.columns)
    included = filter(None, map(names.get, options.include or ()))
    changed = [dataclasses.replace(spec[n], total_label="", is_included=True) for n in included]
    na_values = tuple(dict.fromkeys([*spec.na_values, *(options.na_values or ())]))
    other_rows = () if changed else spec.other_rows
    return dataclasses.replace(
        spec.with_columns(changed), na_values=na_values, other_rows=other_rows
    )


def _read(source: Any, spec: TableSpec, has_names: bool, options: ReadOptions) -> Dataset:
    if isinstance(source, Dataset):
        options.allow("data that is loaded already", *IMAGES, "shape", "missing")
        return _conformed(source, spec) if has_names and source.columns else source
    reader = sources.reader_of(source)
    if reader is None or reader.kind not in ("table", "cells"):
        if spec.is_series and options.series is None and np.ndim(source) != 2:
            options = dataclasses.replace(options, series=True)
        data, is_bare = loading.open_unnamed(source, options)
        return bare.for_model(data, spec, options) if is_bare else data
    if not has_names:
        return _by_position(source, reader, spec, options)
    if options.columns:
        raise ConfigError(
            "The model finds its own columns by name, and ignores the rest. Leave out --columns."
        )
    if reader.kind == "cells":
        from fondue_tf.datasets import cells

        return cells.for_model(reader.open(source, options), spec, options)
    from fondue_tf.datasets import tables

    return tables.for_model(reader.open(source, options), spec, options)


def _by_position(
    source: Any, reader: sources.Reader, spec: TableSpec, options: ReadOptions
) -> Dataset:
    """Read a source with named columns for a model that was trained on a bare array.

    If the source has as many columns as the model has inputs, they are matched by position.
    """
    options = dataclasses.replace(options, na_values=spec.na_values or None)
    if reader.kind == "cells":
        return loading.read(source, options.without("split"))
    from fondue_tf.datasets import tables

    grid, options = tables.open_table(reader.open(source, options), options)
    names = [column.name for column in grid.columns]
    if len(names) != len(spec.inputs):
        return tables.for_training(grid, options.without("transpose"))
    columns = [
        dataclasses.replace(spec[own], name=name)
        for name, own in zip(names, spec.inputs, strict=True)
    ]
    renamed = TableSpec(tuple(columns), tuple(names), na_values=spec.na_values)
    return tables.for_model(grid, renamed, options.without("transpose"))


def _conformed(data: Dataset, spec: TableSpec) -> Dataset:
    """Re-read a dataset from `load_data` with the model's spec, in place of the guessed one."""
    test = data.test and _conformed(data.test, spec)
    if isinstance(data.inputs, SparseRows):
        inputs = _sparse_columns(data, data.inputs, spec.inputs)
        told = TableSpec(tuple(spec[name] for name in spec.covariates), spec.covariates)
        covariates = _conformed(data.covariates or data, told) if spec.covariates else None
        return dataclasses.replace(
            data, inputs=inputs, columns=spec.inputs, covariates=covariates, test=test
        )
    from fondue_tf.data.regrid import grid_of
    from fondue_tf.datasets import tables

    table = spec.read(grid_of(data))
    rows = slice(None)
    read = tables.side_by_side(table, spec.inputs, data.ids, rows)
    covariates = (
        tables.side_by_side(table, spec.covariates, data.ids, rows) if spec.covariates else None
    )
    return dataclasses.replace(
        data,
        inputs=read.inputs,
        columns=read.columns,
        categories=read.categories,
        censored=read.censored,
        covariates=covariates,
        spec=spec,
        table=data.table or table,
        test=test,
    )


def _sparse_columns(data: Dataset, inputs: SparseRows, wanted: tuple[str, ...]) -> Any:
    if data.columns == wanted:
        return inputs
    places = {name: place for place, name in enumerate(data.columns or ())}
    names = Names(places)
    return SparseRows(inputs.matrix[:, [places[names.find(n, "the model needs")] for n in wanted]])
