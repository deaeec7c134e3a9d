"""The files of `fondue dimension`: a plot, and each row's own dimension."""

import dataclasses
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fondue_tf.datasets import Dataset
from fondue_tf.errors import ConfigError
from fondue_tf.outputs import paths
from fondue_tf.records import DimensionResult
from fondue_tf.runs import atomic

_PLOTS = (".png", ".svg", ".pdf")
_TABLES = (".csv", ".parquet", ".npy")


class Files(NamedTuple):
    """Where the plot and the rows' dimensions go. One that wasn't asked for is None."""

    plot: Path | None = None
    rows: Path | None = None


def choose_files(source: str, output: str | None, scales: bool, local: bool) -> Files:
    """Name the files, and refuse any that would overwrite the data or be read as part of it."""
    if not (output or scales or local):
        return Files()
    origin = Path(source).expanduser().resolve()
    stem = f"runs/{origin.stem.replace(':', '-')}"
    if local:
        rows = _checked(output or f"{stem}-local.csv", _TABLES, "With --local, --output")
        paths.check_output(str(rows), str(rows.parent), source)
        files = Files(rows.with_name(f"{rows.stem}-plot.png"), rows)
    else:
        files = Files(_checked(output or f"{stem}-scales.png", _PLOTS, "--output"))
    plot = files.plot
    if plot and plot.suffix.lower() == ".png" and plot.resolve().is_relative_to(origin):
        raise ConfigError(
            f"The plot, {plot}, would replace an image of {source} or be read as one. Give an "
            "--output outside that folder."
        )
    return files


def write(result: DimensionResult, data: Dataset, files: Files) -> DimensionResult:
    """Write the files, and return the result with their names."""
    if files.plot is None:
        return result
    from fondue_tf.dimension import plot_local, plot_scales

    if files.rows:
        with atomic.replacing(files.rows, "another --output") as temporary:
            _write_rows(result, data, files.rows.suffix.lower(), temporary)
    figure = plot_local(result) if files.rows else plot_scales(result)
    with atomic.replacing(files.plot, "another --output") as temporary:
        figure.savefig(temporary, dpi=150)
    return dataclasses.replace(result, output=str(files.rows or files.plot), plot=str(files.plot))


def _checked(name: str, suffixes: tuple[str, ...], flag: str) -> Path:
    path = Path(name).expanduser()
    if path.suffix.lower() not in suffixes or path.is_dir():
        kinds = f"{', '.join(suffixes[:-1])} or {suffixes[-1]}"
        raise ConfigError(f"{flag} must be a file ending in {kinds}; got {path}.")
    return path


def _write_rows(result: DimensionResult, data: Dataset, suffix: str, path: Path) -> None:
    """Write a row for each of the data's: its id, its dimension and its part."""
    from fondue_tf.outputs import tables

    writers = {".csv": tables.write_csv, ".parquet": tables.write_parquet, ".npy": tables.write_npy}
    ids = data.id_column or ("file" if data.ids.dtype == object else "row"), data.ids
    values = iter([result.local.astype(np.float32)])
    parts = [("part", result.local_parts)]
    writers[suffix](tables.Rows(values, len(data), ["dimension"], ids=[ids], last=parts), path)
