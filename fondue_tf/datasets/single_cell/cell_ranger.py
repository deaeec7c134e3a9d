"""Cell Ranger's folders and `.h5` files, of version 2 and of later ones, and `.mtx` files."""

import zlib
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from scipy import io, sparse

from fondue_tf.datasets.memory import check_memory
from fondue_tf.datasets.options import ReadOptions
from fondue_tf.datasets.single_cell.base import OPTIONS, Cells
from fondue_tf.datasets.sources import matrices_in
from fondue_tf.errors import ConfigError, DataError, check_choice, listing, warn

_EXPRESSION = "Gene Expression"
_REMEDY = "Use Cell Ranger's filtered matrix, or a sample of the cells."
_DAMAGE = (ValueError, EOFError, KeyError, zlib.error)


def is_cell_ranger(path: Path) -> bool:
    """Tell whether an HDF5 file is Cell Ranger's."""
    if not h5py.is_hdf5(path):
        return False
    with h5py.File(path) as file:
        return bool(_matrix_groups(file))


def read_h5(path: Path, options: ReadOptions) -> Cells:
    """Read a matrix of Cell Ranger. Up to version 2, each genome has its own."""
    options.allow(path.name, *OPTIONS, "key")
    with h5py.File(path) as file:
        groups = _matrix_groups(file)
        key = "matrix" if groups == ["matrix"] else _choose(groups, path, options.key)
        group = file[key]

        def text(name: str) -> np.ndarray:
            return group[name].asstr("utf-8")[:]

        try:
            check_memory(1.5 * (group["data"].nbytes + group["indices"].nbytes), path, _REMEDY)
            parts = tuple(group[name][:] for name in ("data", "indices", "indptr"))
            matrix = sparse.csr_array(parts, shape=tuple(group["shape"][:][::-1]))
            if "features" in group:
                fields = {"gene_ids": "id", "feature_types": "feature_type", "genome": "genome"}
                about = {
                    k: text(f"features/{v}") for k, v in fields.items() if v in group["features"]
                }
                var = pd.DataFrame(about, text("features/name"))
            else:
                var = pd.DataFrame({"gene_ids": text("genes")}, text("gene_names"))
            cells = Cells(matrix, pd.DataFrame(index=text("barcodes")), var, path.name)
        except _DAMAGE as error:
            raise _damaged(path, error) from error
    return _expression(cells, options.key if key == "matrix" else None).turned(options.transpose)


def read_mtx(path: Path, options: ReadOptions) -> Cells:
    """Read a Matrix Market file, or a folder that holds one.

    With Cell Ranger's barcodes and genes beside it, its columns are the cells. Alone, its rows are.
    """
    options.allow(path.name, *OPTIONS, *(["key"] if path.is_dir() else []))
    name = path.resolve().name
    if path.is_dir():
        found = {
            each.parent.name if each.parent != path else _prefix(each).rstrip("_.-") or name: each
            for each in matrices_in(path)
        }
        path = found[_choose(list(found), path, options.key)]
    try:
        check_memory(32 * io.mminfo(path)[2], path, _REMEDY)
        matrix = sparse.csr_array(io.mmread(path))
        barcodes, genes = _beside(path, "barcodes"), _beside(path, "features", "genes")
    except _DAMAGE as error:
        raise _damaged(path, error) from error
    if barcodes is None and genes is None:
        if matrix.shape[0] > matrix.shape[1] and not options.transpose:
            warn(f"Read the rows of {name} as cells. If they are genes, pass --transpose.")
        obs, var = (pd.DataFrame(index=pd.RangeIndex(size)) for size in matrix.shape)
        return Cells(matrix, obs, var, name).turned(options.transpose)
    if barcodes is None or genes is None or (len(genes), len(barcodes)) != matrix.shape:
        raise DataError(
            f"{path} has {matrix.shape[0]:,} genes and {matrix.shape[1]:,} cells. Put beside it a "
            "features.tsv or genes.tsv, and a barcodes.tsv, with a line for each and no header."
        )
    if options.transpose:
        raise ConfigError("Cell Ranger's matrix is turned already. Leave out --transpose.")
    about = {"gene_ids": genes[:, 0]} | (
        {"feature_types": genes[:, 2]} if genes.shape[1] > 2 else {}
    )
    var = pd.DataFrame(about, genes[:, min(1, genes.shape[1] - 1)])
    return _expression(Cells(matrix.T, pd.DataFrame(index=barcodes[:, 0]), var, name), None)


def _matrix_groups(file: Any) -> list[str]:
    groups = (name for name, item in file.items() if isinstance(item, h5py.Group))
    return [name for name in groups if {"barcodes", "indptr"} <= set(file[name])]


def _choose(names: list[str], path: Path, key: str | None) -> str:
    if key is None and len(names) > 1:
        raise DataError(
            f"{path} holds several genomes or matrices: {listing(names)}. Choose with --key."
        )
    check_choice("key", key or names[0], names)
    return key or names[0]


def _prefix(matrix: Path) -> str:
    """Return the start that a sample's three files share, as in GEO's downloads."""
    return matrix.name.removesuffix(".gz").removesuffix(".mtx").removesuffix("matrix")


def _beside(matrix: Path, *stems: str) -> np.ndarray | None:
    for name in (f"{_prefix(matrix)}{stem}.tsv{end}" for stem in stems for end in ("", ".gz")):
        if (path := matrix.with_name(name)).exists():
            return pd.read_csv(path, sep="\t", header=None, dtype=str, na_filter=False).to_numpy()
    return None


def _expression(cells: Cells, genome: str | None) -> Cells:
    """Keep the genes, of one genome if it is named, and leave out antibodies, guides and peaks."""
    var, kept = cells.var, np.ones(len(cells.var), bool)
    if "feature_types" in var and (var.feature_types == _EXPRESSION).any():
        kept = (var.feature_types == _EXPRESSION).to_numpy()
        if not kept.all():
            kinds = listing(sorted(set(var.feature_types[~kept])))
            warn(f"Left out {np.sum(~kept):,} features that are not genes: {kinds}.")
    genomes = sorted(set(var.genome[kept]) - {""}) if "genome" in var else []
    if genome or len(genomes) > 1:
        kept = kept & (var.genome == _choose(genomes, Path(cells.name), genome)).to_numpy()
    if kept.all():
        return cells
    return cells._replace(matrix=cells.matrix[:, np.flatnonzero(kept)], var=var[kept])


def _damaged(path: Path, error: Exception) -> DataError:
    return DataError(f"{path} is not a whole matrix ({error}). Copy it again.")
