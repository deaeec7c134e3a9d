"""Making a `Dataset` of single-cell data. Genes are its columns, and `obs` gives the covariates."""

import collections
import dataclasses
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from fondue_tf.data import counts
from fondue_tf.data.column_spec import ColumnSpec
from fondue_tf.data.dataset import Dataset
from fondue_tf.data.grid import Grid
from fondue_tf.data.memory import check_memory
from fondue_tf.data.names import Names, flag
from fondue_tf.data.options import ReadOptions
from fondue_tf.data.sparse import SparseRows
from fondue_tf.data.strings import normalize
from fondue_tf.data.table import Table
from fondue_tf.data.table_spec import TableSpec
from fondue_tf.datasets import tables
from fondue_tf.detection import counts as choosing
from fondue_tf.detection import kinds, table_spec
from fondue_tf.detection.selection import select
from fondue_tf.errors import ConfigError, DataError, listing, warn
from fondue_tf.readers.single_cell.base import Cells

_LABEL_NAME = re.compile(r"celltype|label|annotation|cluster|leiden|louvain")
_MOST_LABELS = 50
_MOST_MISSING = 0.1  # The largest share of a model's genes that new data may lack.


def for_training(cells: Cells, options: ReadOptions) -> Dataset:
    """Choose the genes, and gather what `obs` says of each cell. The matrix stays sparse."""
    matrix = _checked_matrix(cells)
    names = _distinct_names(cells)
    obs = cells.annotations()
    # `exclude` may name genes, or keys of `obs`, which are then not taken for the label.
    keys = Names(column.name for column in obs.columns)
    private = [name for name in options.exclude or () if keys.get(name)]
    spec = _spec_of_obs(obs, options, private)
    data = _with_obs(cells, matrix, obs, spec, spec.id_column)
    kept = _genes_by_options(matrix, data.totals, names, private, options)
    genes = tuple(names[place] for place in kept)
    note = choosing.describe_choice(len(kept), len(names), data.is_counts)
    spec = dataclasses.replace(
        spec.with_inputs(genes, {}), layer=cells.layer, is_counts=data.is_counts
    )
    label = next((column.name for column in spec.columns if column.role == "label"), None)
    return dataclasses.replace(
        data,
        inputs=SparseRows(counts.take_columns(matrix, kept)),  # type: ignore[arg-type]
        labels=tables.read_labels(obs, label, spec),
        columns=genes,
        spec=spec,
        notes=(note, *data.notes),
    )


def for_model(cells: Cells, spec: TableSpec, options: ReadOptions) -> Dataset:
    """Find a model's genes and covariates in new cells."""
    matrix = _checked_matrix(cells)
    names = _distinct_names(cells)
    obs = cells.annotations()
    data = _with_obs(cells, matrix, obs, spec, options.id_column)
    return dataclasses.replace(
        data,
        inputs=SparseRows(_genes_of_model(matrix, names, spec.inputs, cells.name)),  # type: ignore[arg-type]
        labels=tables.read_labels(obs, options.label or _likely_label(obs, ()), spec),
        columns=spec.inputs,
        spec=dataclasses.replace(spec, is_counts=data.is_counts),
        notes=("the model's genes", *data.notes),
        absent=tuple(np.flatnonzero(~np.isin(spec.inputs, names)).tolist()),
        table=Table(spec, obs, {}, {}, {}, np.zeros(len(data), bool), {}),
    )


def _spec_of_obs(obs: Grid, options: ReadOptions, private: list[str]) -> TableSpec:
    """Decide the role of each column of `obs`."""
    if options.kinds and not options.covariates:
        raise ConfigError("--kinds applies only to the covariates of single-cell data.")
    keys = Names(column.name for column in obs.columns)
    label = options.label or _likely_label(obs, [keys.get(name) for name in private])
    own = dataclasses.replace(options, columns=None, include=None, exclude=private, label=label)
    chosen = select(obs, own)._replace(inputs=[])
    covariates = kinds.propose(chosen, ReadOptions(), None)[1]
    table_spec.check_covariates(covariates)
    reason = "Only the genes are modelled."
    decided = {
        column.name: ColumnSpec(column.name, "unused", reason=reason)
        for column in chosen.columns
        if column.name not in chosen.excluded and column is not chosen.id_column
    }
    if chosen.label is not None:
        name = chosen.label.name
        reason = "--label names it." if options.label else "Its name and values suit a label."
        undo = None if options.label else flag("exclude", name)
        decided[name] = ColumnSpec(name, "label", reason=reason, undo=undo)
    decided |= {each.name: each.spec for each in covariates}
    return TableSpec(
        table_spec.all_columns(obs, chosen, decided),
        covariates=tuple(each.name for each in covariates),
        id_column=None if chosen.id_column is None else chosen.id_column.name,
    )


def _likely_label(obs: Grid, private: Sequence[str | None]) -> str | None:
    for column in obs.columns:
        is_named = _LABEL_NAME.search(normalize(column.name, as_name=True))
        if (
            is_named
            and column.name not in private
            and 1 < len(column.distinct.cells) <= _MOST_LABELS
        ):
            return column.name
    return None


def _with_obs(
    cells: Cells, matrix: Any, obs: Grid, spec: TableSpec, id_column: str | None
) -> Dataset:
    """Return a dataset of all the genes, with each cell's id, total and covariates."""
    is_counts = counts.are_counts(matrix.data)
    if not is_counts:
        _explain_values(cells, matrix.data)
    id_name, ids = _ids(cells, obs, id_column)
    return Dataset(
        SparseRows(matrix),  # type: ignore[arg-type]
        None,
        ids,
        cells.name,
        id_column=id_name,
        notes=(f"layer {cells.layer!r}",) if cells.layer else (),
        covariates=_covariates(obs, spec, ids),
        is_counts=is_counts,
        totals=counts.row_totals(matrix, ids) if is_counts else None,
    )


def _ids(cells: Cells, obs: Grid, id_column: str | None) -> tuple[str | None, np.ndarray]:
    if id_column:
        column = obs.find(id_column, "--id_column names")
        return column.name, column.cells.to_numpy()
    index = cells.obs.index
    if index.dtype.kind == "i":  # A bare matrix has no barcodes.
        return None, index.to_numpy()
    return str(index.name or "barcode"), index.to_numpy(object)


def _covariates(obs: Grid, spec: TableSpec, ids: np.ndarray) -> Dataset | None:
    if not spec.covariates:
        return None
    own = TableSpec(tuple(spec[name] for name in spec.covariates), covariates=spec.covariates)
    table = own.read(obs)
    for name, column in table.columns.items():
        if count := np.isnan(column.numbers).sum():
            raise DataError(
                f"obs[{name!r}] is missing for {count:,} cells. Fill it in, or leave those cells "
                "out."
            )
    return tables.side_by_side(table, spec.covariates, ids, slice(None))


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


def _genes_by_options(
    matrix: Any,
    totals: np.ndarray | None,
    names: list[str],
    private: list[str],
    options: ReadOptions,
) -> np.ndarray:
    """Return the genes that `columns` names, or the most variable ones and those to `include`."""
    genes = Names(names)
    places = {name: place for place, name in enumerate(names)}

    def find(wanted: Any, option: str) -> np.ndarray:
        found = (genes.find(name, f"--{option} names") for name in wanted or ())
        return np.array([places[name] for name in found], int)

    excluded = find([name for name in options.exclude or () if name not in private], "exclude")
    if options.columns:
        if options.genes is not None:
            raise ConfigError("--columns and --genes both choose the genes. Give only one.")
        kept = np.setdiff1d(find(options.columns, "columns"), excluded)
    else:
        kept = choosing.choose_genes(matrix, totals, names, options.genes, excluded)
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
