"""Telling what kind of source something is, and which function reads it."""

import os
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

from fondue_tf.data.options import ReadOptions
from fondue_tf.errors import DataError

Kind = Literal["array", "table", "cells", "images"]


class Reader(NamedTuple):
    """A function of a source and `ReadOptions`, by its name in this package.

    For a table it returns a `Grid` or a `CellFile`, for single-cell data `Cells`, and otherwise a
    `Dataset`.
    Readers are named, not imported, so that a command loads only the libraries of its own source.
    """

    kind: Kind
    name: str

    @property
    def function(self) -> Callable[..., Any]:
        return pkgutil.resolve_name(f"fondue_tf.readers.{self.name}")

    def open(self, source: Any, options: ReadOptions) -> Any:
        """Call the function on a path or an object."""
        return self.function(as_path(source) or source, options)


_TEXT = Reader("table", "tables.text:TextFile")
_ARROW = Reader("table", "tables.arrow:read_arrow")
_WORKBOOK = Reader("table", "tables.workbook:Sheet")
_LABELLED = Reader("table", "tables.labelled:read_labelled")
_HDF5 = Reader("array", "containers:read_hdf5")
_MTX = Reader("cells", "single_cell.cell_ranger:read_mtx")
READERS = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".tab", ".dat", ".data", ".psv"), _TEXT),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), _WORKBOOK),
    **dict.fromkeys((".parquet", ".pq", ".feather", ".arrow", ".arrows"), _ARROW),
    **dict.fromkeys((".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt"), _LABELLED),
    ".arff": Reader("table", "tables.arff:read_arff"),
    ".npy": Reader("array", "arrays:read_npy"),
    ".npz": Reader("array", "arrays:read_npz"),
    ".mat": Reader("array", "containers:read_mat"),
    **dict.fromkeys((".h5", ".hdf5"), _HDF5),
    ".h5ad": Reader("cells", "single_cell.h5ad:read_h5ad"),
    ".mtx": _MTX,
}
_COMPRESSED = (".gz", ".bz2", ".xz", ".zip")
_CONVERSIONS = {
    ".json": "pandas.read_json({!r}).to_csv('table.csv', index=False)",
    ".jsonl": "pandas.read_json({!r}, lines=True).to_csv('table.csv', index=False)",
    ".pkl": "pandas.read_pickle({!r}).to_csv('table.csv'), if you trust the file",
    ".rds": "write.csv(readRDS({!r}), 'table.csv'), in R",
    ".loom": "anndata.io.read_loom({!r}).write_h5ad('cells.h5ad')",
}


def as_path(source: Any) -> Path | None:
    """Return the path that a source names, or None if it is an object or there is no such file."""
    if not isinstance(source, str | os.PathLike) or not os.fspath(source):
        return None
    path = Path(source).expanduser()
    return path if path.exists() else None


def reader_of(source: Any) -> Reader | None:
    """Return the reader of a path, a DataFrame or an AnnData, or None for anything else."""
    if hasattr(source, "columns") and hasattr(source, "iloc"):
        return Reader("table", "tables.frames:from_frame")
    if hasattr(source, "obs") and hasattr(source, "layers"):
        return Reader("cells", "single_cell.h5ad:from_anndata")
    if hasattr(source, "as_numpy_iterator"):
        return Reader("array", "containers:from_tf_data")
    path = as_path(source)
    if path is None:
        return None
    if path.suffix.lower() == ".zarr":
        return Reader("cells", "single_cell.h5ad:read_zarr")
    if path.is_dir():
        if _holds_only_parquet(path):
            return _ARROW
        return _MTX if matrices_in(path) else Reader("images", "images.folder:read_folder")
    suffix = path.suffix.lower()
    if suffix in _COMPRESSED:
        inner = READERS.get(Path(path.stem).suffix.lower(), _TEXT)
        return inner if inner in (_TEXT, _MTX) else None
    if READERS.get(suffix) == _HDF5:
        from fondue_tf.readers.single_cell.cell_ranger import is_cell_ranger

        if is_cell_ranger(path):
            return Reader("cells", "single_cell.cell_ranger:read_h5")
    return READERS.get(suffix)


def has_column_names(source: Any) -> bool:
    """Tell whether a source is a table or single-cell data, whose columns go by name."""
    reader = reader_of(source)
    return reader is not None and reader.kind in ("table", "cells")


def refusal(path: Path) -> DataError:
    """Return the error for a file that has no reader."""
    if line := _CONVERSIONS.get(path.suffix.lower()):
        return DataError(f"Can't read {path}. Convert it first: {line.format(str(path))}.")
    if path.suffix.lower() in _COMPRESSED:
        return DataError(f"Can't read {path} while it is compressed. Unpack it first.")
    return DataError(
        f"Can't read {path}. Give a folder of images, or save the data as one of: "
        f"{', '.join(READERS)}."
    )


def matrices_in(folder: Path) -> list[Path]:
    """List the Matrix Market files in a folder, or else Cell Ranger's in its subfolders."""
    return sorted(folder.glob("*.mtx*")) or sorted(folder.glob("*/matrix.mtx*"))


def _holds_only_parquet(folder: Path) -> bool:
    """Tell whether a folder is one table, as Spark, Dask and pandas write it."""
    entries = [entry for entry in folder.iterdir() if entry.name[0] not in "._"]
    return bool(entries) and all(
        entry.suffix.lower() in (".parquet", ".pq")
        or ("=" in entry.name and entry.is_dir() and _holds_only_parquet(entry))
        for entry in entries
    )
