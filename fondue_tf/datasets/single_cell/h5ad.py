"""AnnData objects and `.h5ad` files. Of a file, only the matrix that is needed is read."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from fondue_tf.datasets import counts
from fondue_tf.datasets.memory import check_memory
from fondue_tf.datasets.options import ReadOptions
from fondue_tf.datasets.single_cell.base import OPTIONS, Cells
from fondue_tf.errors import ConfigError, DataError, listing

RAW = "raw"
_SAMPLE = 100_000


def import_anndata() -> Any:
    """Import anndata, which is an extra."""
    try:
        import anndata
    except ImportError as error:
        raise ConfigError(".h5ad files need anndata: pip install 'fondue_tf[cells]'") from error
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
        layer, matrices = _choose(found, path.name, options)
        stored = matrices[layer]
        parts = stored.values() if isinstance(stored, h5py.Group) else [stored]
        check_memory(1.5 * sum(part.nbytes for part in parts), path, "Use a sample of its cells.")
        var = read(file["raw/var" if stored.name == "/raw/X" else "var"])
        cells = Cells(
            read(stored), read(file["obs"]), var, path.name, layer, _with_counts(matrices)
        )
    return cells.turned(options.transpose)


def from_anndata(source: Any, options: ReadOptions) -> Cells:
    """Read an AnnData, in memory or backed by a file, without changing it."""
    options.allow("an AnnData", *OPTIONS, "layer")
    raw = None if source.raw is None else source.raw.X
    layer, matrices = _choose({RAW: raw, **source.layers, None: source.X}, "The AnnData", options)
    var = source.raw.var if layer == RAW and RAW not in source.layers else source.var
    matrix = matrices[layer]
    if not (isinstance(matrix, np.ndarray) or hasattr(matrix, "tocsr")):  # It is on the disk.
        matrix = matrix.to_memory() if hasattr(matrix, "to_memory") else np.asarray(matrix)
    cells = Cells(matrix, source.obs, var, "AnnData", layer, _with_counts(matrices))
    return cells.turned(options.transpose)


def _choose(
    found: dict[str | None, Any], name: str, options: ReadOptions
) -> tuple[str | None, dict[str | None, Any]]:
    """Return the layer to read, and the matrices that exist."""
    matrices = {key: m for key, m in found.items() if m is not None and getattr(m, "shape", True)}
    layer = options.layer
    if layer is None and options.trained and options.trained.layer in matrices:
        layer = options.trained.layer
    if layer == "X" and "X" not in matrices:
        layer = None
    if layer not in matrices:
        raise DataError(
            f"{name} has no {f'layer {layer!r}' if layer else 'X'}. It has: {_names(matrices)}. "
            "Choose with --layer."
        )
    return layer, matrices


def _names(layers: Collection[str | None]) -> str:
    return listing([layer or "X" for layer in layers]) or "no matrix"


def _with_counts(matrices: dict[str | None, Any]) -> tuple[str, ...]:
    """Name the matrices whose first values are counts."""

    def first_values(matrix: Any) -> np.ndarray:
        matrix = getattr(matrix, "group", matrix)  # a sparse matrix that is still in its file
        if isinstance(matrix, h5py.Group):
            return matrix["data"][:_SAMPLE]
        if hasattr(matrix, "tocsr"):
            return matrix.data[:_SAMPLE]
        return np.asarray(matrix[: _SAMPLE // max(matrix.shape[1], 1) + 1])

    return tuple(key or "X" for key, m in matrices.items() if counts.are_counts(first_values(m)))
