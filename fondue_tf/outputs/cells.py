"""Writing a copy of single-cell data with each cell's latents, ready for scanpy."""

import io
import shutil
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from fondue_tf.data import counts
from fondue_tf.data.options import ReadOptions
from fondue_tf.errors import ConfigError, DataError
from fondue_tf.readers import sources
from fondue_tf.readers.single_cell.h5ad import import_anndata

KEY = "X_fondue"
SCALED_KEY = "X_fondue_scaled"


def check_source(source: Any) -> None:
    """Refuse a source that can't be copied to an `.h5ad`, before any work is done."""
    reader = sources.reader_of(source)
    if reader is None or reader.kind != "cells":
        raise ConfigError("An .h5ad output needs single-cell data. Write .csv, .parquet or .npy.")
    import_anndata()


def write_h5ad(
    source: Any,
    latents: np.ndarray,
    target: Path,
    options: ReadOptions,
    scaled: np.ndarray | None = None,
) -> None:
    """Write `source` to `target`, with `latents` and any `scaled` ones in its `obsm`.

    An `.h5ad` file is copied as it is, without being loaded. `options` are those it was read with.
    """
    check_source(source)
    anndata, path = import_anndata(), sources.as_path(source)
    if path and target.exists() and target.samefile(path):
        raise ConfigError(f"{target} is the input, which is never changed. Give another --output.")
    if path and path.suffix.lower() == ".h5ad" and not options.transpose:
        shutil.copyfile(path, target)
    else:
        copy = _whole_copy(source, options)
        # pandas 3 holds text in a type that anndata writes only when it is allowed to.
        with (
            anndata.settings.override(allow_write_nullable_strings=True),
            h5py.File(content := io.BytesIO(), "w") as file,
        ):
            copy.strings_to_categoricals()
            anndata.io.write_elem(file, "/", copy)
        target.write_bytes(content.getbuffer())
    # HDF5 crashes if a write fails, so reserve the disk space from Python first. The unused part is
    # freed.
    with target.open("ab") as room:
        room.write(bytes(8 * latents.size + 2**20))
    with h5py.File(target, "r+") as file:
        count = len(anndata.io.read_elem(file["obs"][file["obs"].attrs["_index"]]))
        if count != len(latents):
            raise DataError(
                f"The data has {count:,} cells, and there are {len(latents):,} latents."
            )
        if "obsm" not in file:
            anndata.io.write_elem(file, "obsm", {})
        anndata.io.write_elem(file["obsm"], KEY, np.asarray(latents, np.float32))
        file["obsm"].pop(SCALED_KEY, None)  # Scaled latents from an earlier model wouldn't match.
        if scaled is not None:
            anndata.io.write_elem(file["obsm"], SCALED_KEY, scaled)


def _whole_copy(source: Any, options: ReadOptions) -> Any:
    """Return a new AnnData of all that a source holds, with a row for each cell."""
    anndata = import_anndata()
    path = sources.as_path(source)
    if path is None:
        copy = source.to_memory(copy=True)
    elif path.suffix.lower() == ".zarr":
        copy = anndata.read_zarr(path)
    elif path.suffix.lower() == ".h5ad":
        copy = anndata.read_h5ad(path)
    else:
        cells = sources.reader_of(source).function(path, options)  # type: ignore[union-attr]
        return anndata.AnnData(counts.as_csr(cells.matrix), _plain(cells.obs), _plain(cells.var))
    return copy.T if options.transpose else copy


def _plain(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(pd.Index(frame.index.astype(str), dtype=object))
