"""Making a `Dataset` of single-cell data. Genes are its columns, and `obs` gives the covariates."""

import collections
import dataclasses
import re
from typing import Any

import numpy as np
from scipy import sparse

from fondue_tf.data import counts
from fondue_tf.data.dataset import Dataset
from fondue_tf.data.memory import check_memory
from fondue_tf.data.options import ReadOptions
from fondue_tf.data.sparse import SparseRows
from fondue_tf.data.strings import normalize
from fondue_tf.datasets.tables import assembly, reading, selection
from fondue_tf.datasets.tables.parsing import RawColumn
from fondue_tf.errors import ConfigError, DataError, listing, warn
from fondue_tf.readers.single_cell.base import Cells

_LABEL_NAME = re.compile(r"celltype|label|annotation|cluster|leiden|louvain")
_MOST_LABELS = 50
_MOST_MISSING = 0.1  # of a model's genes


def assemble(cells: Cells, options: ReadOptions) -> Dataset:
    """Choose the genes, and gather what `obs` says of each cell. The matrix stays sparse."""
    matrix, names = _checked_matrix(cells), _distinct_names(cells)
    is_counts = counts.are_counts(matrix.data)
    if not is_counts:
        _explain_values(cells, matrix.data)
    obs = cells.annotations().columns
    selection.make_names_distinct(obs)
    id_name, ids = _ids(cells, obs, options)
    totals = counts.row_totals(matrix, ids) if is_counts else None
    # `exclude` may name genes, or keys of `obs`, which are then not taken for the label.
    keys = {normalize(column.name, as_name=True): column for column in obs}
    private = [name for name in options.exclude or () if normalize(name, as_name=True) in keys]
    if options.trained:
        columns = options.trained.columns
        inputs, note = _genes_of_model(matrix, names, columns, cells.name), "the model's genes"
    else:
        kept = _genes_by_options(matrix, totals, names, private, options)
        inputs, columns = counts.take_columns(matrix, kept), tuple(names[j] for j in kept)
        note = counts.describe_choice(len(kept), len(names), is_counts)
    likely = (
        column.name
        for key, column in keys.items()
        if _LABEL_NAME.search(key)
        and key not in {normalize(name, as_name=True) for name in private}
        and 1 < len(column.cells().unique()) <= _MOST_LABELS
    )
    label = options.label or next(likely, None)
    return Dataset(
        SparseRows(inputs),  # type: ignore[arg-type]
        reading.read_labels(obs, label, options) if label else None,
        ids,
        cells.name,
        columns=tuple(columns),
        id_column=id_name,
        notes=(note, f"layer {cells.layer!r}") if cells.layer else (note,),
        covariates=_covariates(obs, cells.name, ids, options),
        is_counts=is_counts,
        totals=totals,
        layer=cells.layer,
        absent=tuple(np.flatnonzero(~np.isin(columns, names)).tolist()),
    )


def _checked_matrix(cells: Cells) -> Any:
    matrix = cells.matrix
    if 0 in matrix.shape or matrix.shape != (len(cells.obs), len(cells.var)):
        raise DataError(
            f"{cells.name} has a matrix of shape {matrix.shape}, for {len(cells.obs):,} cells and "
            f"{len(cells.var):,} genes. Check that the right file was given."
        )
    if not sparse.issparse(matrix):
        check_memory(16 * int(np.count_nonzero(matrix)), cells.name, "Use a sample of its cells.")
        parts = np.array_split(np.asarray(matrix), min(matrix.size // 2**22 + 1, len(matrix)))
        matrix = sparse.vstack([sparse.csr_array(part.astype(np.float32)) for part in parts])
    try:
        if hasattr(matrix, "check_format"):  # Indices out of range would crash SciPy's own code.
            matrix.check_format()
    except ValueError as error:
        raise DataError(f"{cells.name} is damaged ({error}). Copy it again.") from error
    return counts.as_csr(matrix)


def _distinct_names(cells: Cells) -> list[str]:
    """Number the repeats of a gene's name, as scanpy's `var_names_make_unique` does."""
    names = list(map(str, cells.var.index))
    taken, seen = set(names), collections.Counter[str]()
    for place, name in enumerate(names):
        if name in seen:
            while f"{name}-{seen[name]}" in taken:
                seen[name] += 1
            names[place] = f"{name}-{seen[name]}"
        seen[name] += 1
    if repeated := [name for name, count in seen.items() if count > 1]:
        warn(f"Some gene names repeat: {listing(repeated, 5)}. Later ones get -1, -2 and so on.")
    return names


def _explain_values(cells: Cells, values: np.ndarray) -> None:
    where = f"Layer {cells.layer!r} of {cells.name}" if cells.layer else f"X of {cells.name}"
    remedy = "Give raw counts if you have them."
    if not np.isfinite(values).all():
        raise DataError(f"{where} contains NaN or infinity. {remedy}")
    cause = "fractions, as if normalised or logged"
    if values.min() < 0:
        cause = "negative values, as if scaled"
    warn(f"{where} has {cause}, so it is not modelled as counts. {remedy}")


def _ids(cells: Cells, obs: list[RawColumn], options: ReadOptions) -> tuple[str | None, np.ndarray]:
    if options.id_column:
        column = selection.find([options.id_column], obs, "--id_column names")[0]
        return column.name, column.cells().to_numpy()
    index = cells.obs.index
    if index.dtype.kind == "i":  # A bare matrix has no barcodes.
        return None, index.to_numpy()
    return str(index.name or "barcode"), index.to_numpy(object)


def _genes_by_options(
    matrix: Any,
    totals: np.ndarray | None,
    names: list[str],
    private: list[str],
    options: ReadOptions,
) -> np.ndarray:
    """Return the genes that `columns` names, or the most variable ones and those to `include`."""
    genes = [RawColumn(name) for name in names]
    places = {name: place for place, name in enumerate(names)}

    def find(wanted: Any, option: str) -> np.ndarray:
        found = selection.find(wanted or (), genes, f"--{option} names")
        return np.array([places[column.name] for column in found], int)

    excluded = find([name for name in options.exclude or () if name not in private], "exclude")
    if options.columns:
        if options.genes is not None:
            raise ConfigError("--columns and --genes both choose the genes. Give only one.")
        kept = np.setdiff1d(find(options.columns, "columns"), excluded)
    else:
        kept = counts.choose_genes(matrix, totals, names, options.genes, excluded)
    if not len(kept := np.union1d(kept, find(options.include, "include"))):
        raise DataError("No gene that varies is left to use. Check the matrix and the options.")
    return kept


def _genes_of_model(matrix: Any, names: list[str], wanted: tuple[str, ...], source: str) -> Any:
    """Put a model's genes in its order. A few may be absent, as filtered genes often are."""
    places = {name: place for place, name in enumerate(names)}
    found = np.array([places.get(name, -1) for name in wanted])
    absent = [name for name in wanted if name not in places]
    what = (
        f"{source} lacks {len(absent):,} of the model's {len(wanted):,} genes: {listing(absent, 5)}"
    )
    if len(absent) > _MOST_MISSING * len(wanted):
        raise DataError(
            f"{what}. Its own are named like {listing(names[:3])}. Give data with all its genes, "
            "named as in training."
        )
    taken = counts.take_columns(matrix, np.maximum(found, 0))
    if absent:
        warn(f"{what}. A model of counts expects their values from the other genes.")
        taken = taken.copy()
        taken.data[found[taken.indices] < 0] = 0
        taken.eliminate_zeros()
    return taken


def _covariates(
    obs: list[RawColumn], name: str, ids: np.ndarray, options: ReadOptions
) -> Dataset | None:
    trained = options.trained and options.trained._replace(columns=(), id_column=None)
    if not (trained.covariates if trained else options.covariates):
        if options.kinds and not trained:
            raise ConfigError("--kinds applies only to the covariates of single-cell data.")
        return None
    only = dataclasses.replace(
        options, trained=trained, columns=None, exclude=None, include=None, id_column=None
    )
    chosen = selection.select(obs, only)._replace(inputs=[])
    _, features = reading.read_features(chosen, only)
    for feature in features:
        reading.check_covariate(feature, options)
        if count := np.isnan(feature.values).sum():
            raise DataError(
                f"obs[{feature.name!r}] is missing for {count:,} cells. Fill it in, or leave those "
                "cells out."
            )
    return assembly.as_dataset(features, chosen, name, ids, slice(None))
