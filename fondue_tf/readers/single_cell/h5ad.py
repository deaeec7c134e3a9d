"""AnnData objects, `.h5ad` and `.zarr`. Of an `.h5ad`, only the matrix that is needed is read."""

import re
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from fondue_tf.data import counts
from fondue_tf.data.memory import check_memory
from fondue_tf.data.options import ReadOptions
from fondue_tf.errors import ConfigError, DataError, listing, warn
from fondue_tf.readers.single_cell.base import OPTIONS, Cells

RAW = "raw"
_SAMPLE = 100_000


def import_anndata() -> Any:
    """Import anndata, which is an extra."""
    try:
        import anndata
    except ImportError as error:
        raise ConfigError("Single-cell files need anndata: pip install anndata") from error
    return anndata


def read_h5ad(path: Path, options: ReadOptions) -> Cells:
    """Read `X` or a layer of an `.h5ad` file, with `obs` and `var`."""
    options.allow(path.name, *OPTIONS, "layer")
    read = import_anndata().io.read_elem
    with h5py.File(path) as file:
        if not all(isinstance(file.get(key), h5py.Group) for key in ("obs", "var")):
            raise DataError(
                f"{path} is not an AnnData file, or is older than anndata 0.7. Save it again: "
                f"anndata.read_h5ad({str(path)!r}).write_h5ad('cells.h5ad')."
            )
        found = {RAW: file.get("raw/X"), **file.get("layers", {}), None: file.get("X")}
        layer, stored = _choose(found, path.name, options)
        parts = stored.values() if isinstance(stored, h5py.Group) else [stored]
        check_memory(1.5 * sum(part.nbytes for part in parts), path, "Use a sample of its cells.")
        var = read(file["var"])
        if stored.name == "/raw/X":
            var = _raw_var(read(file["raw/var"]), var)
        cells = Cells(read(stored), read(file["obs"]), var, path.name, layer)
    return cells.turned(options.transpose).genes_only()


def read_zarr(path: Path, options: ReadOptions) -> Cells:
    """Read an AnnData that was saved as Zarr."""
    if not ((path / "obs").is_dir() and (path / "var").is_dir()):
        raise DataError(
            f"{path} holds no AnnData. Save its array first: numpy.save('data.npy', "
            f"zarr.load({str(path)!r}))."
        )
    check_memory(4 * sum(file.stat().st_size for file in path.rglob("*")), path)
    return from_anndata(import_anndata().read_zarr(path), options)._replace(name=path.name)


def from_anndata(source: Any, options: ReadOptions) -> Cells:
    """Read an AnnData, in memory or backed by a file, without changing it."""
    options.allow("an AnnData", *OPTIONS, "layer")
    raw = None if source.raw is None else source.raw.X
    layer, matrix = _choose({RAW: raw, **source.layers, None: source.X}, "The AnnData", options)
    var = source.var
    if layer == RAW and RAW not in source.layers:
        var = _raw_var(source.raw.var, var)
    cells = Cells(_loaded(matrix), source.obs, var, "AnnData", layer)
    return cells.turned(options.transpose).genes_only()


def _raw_var(raw: pd.DataFrame, var: pd.DataFrame) -> pd.DataFrame:
    """Describe the features of `raw`, adding what only `var` says of them, such as their types."""
    unambiguous = var[~var.index.duplicated(keep=False)]
    return raw.join(unambiguous[var.columns.difference(raw.columns)])


def _loaded(matrix: Any) -> Any:
    """Return a matrix in memory, loading it first if it is backed by a file or by Dask."""
    for method in ("to_memory", "compute"):
        if hasattr(matrix, method):
            return getattr(matrix, method)()
    return matrix if hasattr(matrix, "tocsr") else np.asarray(matrix)


def _choose(
    found: dict[str | None, Any], name: str, options: ReadOptions
) -> tuple[str | None, Any]:
    """Return the layer to read and its matrix: the user's, the model's, or the one with counts."""
    matrices = {key: m for key, m in found.items() if m is not None and getattr(m, "shape", True)}
    layer = options.layer
    if layer is None and options.saved_layer:
        layer = options.saved_layer if options.saved_layer in matrices else None
    elif layer is None and not (None in matrices and _holds_counts(matrices[None])):
        others = [key for key, matrix in matrices.items() if key and _holds_counts(matrix)]
        named = [key for key in others if re.search("(?i)count|umi|raw", key)]
        named = [key for key in named if key != RAW] or named
        if others and len(named) != 1:
            raise DataError(
                f"X of {name} holds no counts, and these layers may: {listing(others)}. Choose "
                f"one, as in --layer={others[0]}, or pass --layer=X."
            )
        if others:
            layer = named[0]
            warn(f"Read the counts in {layer!r}, since X of {name} has none. --layer=X reads X.")
    if layer == "X" and "X" not in matrices:
        layer = None
    if layer not in matrices:
        present = listing([key or "X" for key in matrices]) or "no matrix"
        raise DataError(
            f"{name} has no {f'layer {layer!r}' if layer else 'X'}. It has: {present}. Choose "
            "with --layer."
        )
    return layer, matrices[layer]


def _holds_counts(matrix: Any) -> bool:
    """Tell whether the first values of a matrix are counts."""
    matrix = getattr(matrix, "group", matrix)  # a sparse matrix that is still in its file
    if isinstance(matrix, h5py.Group):
        return counts.are_counts(matrix["data"][:_SAMPLE])
    if not hasattr(matrix, "tocsr"):
        matrix = _loaded(matrix[: _SAMPLE // max(matrix.shape[1], 1) + 1])
    return counts.are_counts(matrix.data[:_SAMPLE] if hasattr(matrix, "tocsr") else matrix)
