"""`encode`, `score`, `impute`, `reconstruct`, `traverse` and `sample`, to a file of any kind."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fondue_tf.data.dataset import Part
from fondue_tf.data.options import ReadOptions
from fondue_tf.datasets import Dataset
from fondue_tf.errors import ConfigError, check_integer
from fondue_tf.evaluation import examples, imputation, outliers
from fondue_tf.evaluation.losses import LossTerms, score_batches
from fondue_tf.models import VAE, inference, sampling
from fondue_tf.models import given as given_values
from fondue_tf.outputs import error_maps, filled, grids, tables
from fondue_tf.outputs.tables import Columns, Rows
from fondue_tf.preprocessing.count_schema import CountSchema
from fondue_tf.records import OutputResult
from fondue_tf.records.progress import Progress
from fondue_tf.runs import atomic

GRID_RECONSTRUCTIONS = 64
_GRID_ODDEST = 32
_GRID_SAMPLES = 1_024
_TRAVERSED = 32
_WRITERS = {".npy": tables.write_npy, ".csv": tables.write_csv, ".parquet": tables.write_parquet}


def encode(
    model: VAE,
    data: Dataset,
    path: Path,
    progress: Progress,
    kept: Columns,
    sampled: bool = False,
    seed: int = 0,
    scaled: bool = False,
) -> OutputResult:
    """Write each row's mean representation, or a sample from its posterior."""
    batches = inference.encode(model, data.whole(), sampled, seed, scaled)
    columns = [f"z{number}" for number in range(model.latent_dim)]
    return _write(Rows(batches, len(data), columns, ids=_ids(data), last=kept), path, progress)


def encode_cells(
    model: VAE,
    data: Dataset,
    path: Path,
    source: str,
    options: ReadOptions,
    scaled: bool = False,
    **drawing: Any,
) -> OutputResult:
    """Write a copy of single-cell data that holds each cell's latents, and the scaled ones."""
    from fondue_tf.outputs import cells as single_cell

    latents = model.encode(data.whole(), **drawing)
    for_distances = inference.scaling(model).apply(latents) if scaled or model.scaling else None
    if scaled:
        latents = inference.scaling(model).apply(latents)
    with atomic.replacing(path, "another --output") as temporary:
        single_cell.write_h5ad(source, latents, temporary, options, for_distances)
    return OutputResult(str(path), len(latents))


def score(
    model: VAE, data: Dataset, path: Path, progress: Progress, kept: Columns, seed: int = 0
) -> OutputResult:
    """Write each row's reconstruction term and KL, and how odd it is if the model can tell.

    A PNG shows the oddest images, each beside its redrawing and a map of its errors.
    """
    if _is_grid(model, path):
        return _draw_oddest(model, data, path, progress, kept)
    batches, last = score_batches(model, data.whole(), seed), kept
    if model.calibration and (odd := outliers(model, data.whole())):
        if path.suffix.lower() == ".npy":
            batches = iter([np.column_stack([np.vstack([*batches]), *odd[:2]]).astype(np.float32)])
        else:
            last = [*odd._asdict().items(), *kept]
    rows = Rows(batches, len(data), LossTerms._fields, ids=_ids(data), last=last)
    return _write(rows, path, progress)


def impute(
    model: VAE,
    data: Dataset,
    path: Path,
    progress: Progress,
    draws: int | None = None,
    seed: int = 0,
    fill_skipped: bool = False,
) -> OutputResult:
    """Write a table with its missing values filled."""
    if model.likelihood.schema is CountSchema:
        raise ConfigError("Counts have no missing values. `reconstruct` gives their expected ones.")
    values = imputation.impute(
        model, data.whole(), draws=draws, seed=seed, fill_skipped=fill_skipped
    )
    fillings = values if draws else values[None]
    suffix = path.suffix.lower()
    has_cells = data.table is not None and isinstance(data.inputs, np.ndarray)
    gaps = filled.count_gaps(data) if has_cells else np.isnan(data.inputs[:]).sum()
    skipped = filled.count_left(data, fillings[0]) if has_cells else np.isnan(fillings[0]).sum()
    progress.note(f"Filled {gaps - skipped:,} missing values.")
    if skipped:
        progress.note(
            f"Left {skipped:,} cells empty, since another answer skips them. `fondue inspect` "
            "names the rules, and --fill_skipped fills them."
        )
    numbers = [("draw", np.arange(len(fillings)).repeat(len(data)))] if draws else []
    if has_cells and suffix in (".csv", ".parquet"):
        with atomic.replacing(path, "another --output") as temporary:
            filled.write_filled(data, fillings, numbers, suffix, temporary)
        return OutputResult(str(path), len(fillings) * len(data))
    if suffix == ".npy":
        return _write(_in_own_units(model, iter([values]), len(values)), path, progress)
    rows = _in_own_units(model, iter(fillings), len(fillings) * len(data))
    return _write(dataclasses.replace(rows, last=numbers), path, progress)


def reconstruct(model: VAE, data: Dataset, path: Path, progress: Progress) -> OutputResult:
    """Write the decoding of each row's mean. A PNG shows some, each under its original."""
    if _is_grid(model, path):
        part = examples.spread(data.whole(), GRID_RECONSTRUCTIONS)
        originals = model.preprocessing.shown(part.read())
        return _draw(model, model.reconstruct(part), path, originals)
    batches = inference.reconstruct(model, data.whole())
    return _write(_in_own_units(model, batches, len(data), _ids(data)), path, progress)


def traverse(
    model: VAE, data: Dataset, path: Path, progress: Progress, row: int = 0, count: int = _TRAVERSED
) -> OutputResult:
    """Draw one image with a line for each latent, along which that latent goes from −2 to 2."""
    if not _is_grid(model, path):
        raise ConfigError(
            "`traverse` draws images, so it needs a model of images and an --output that ends in "
            ".png. For a table, the run's loadings.csv says what each latent does."
        )
    start = model.encode(Part(data, np.array([check_integer("--row", row, 0, len(data) - 1)])))
    latents = np.arange(min(check_integer("--count", count), model.latent_dim))
    images = np.concatenate(examples.traversals(model, start[0], latents))
    return _draw(model, images, path, across=len(examples.STOPS))


def sample(
    model: VAE, count: int, path: Path, progress: Progress, seed: int = 0, given: Sequence[str] = ()
) -> OutputResult:
    """Write new rows, drawn from the model. They have the values in `given`, as COLUMN:VALUE."""
    schema = model.preprocessing
    values = given_values.parse(schema, given) if given else {}
    if not _is_grid(model, path):
        batches = sampling.sample(model, count, seed, values)
        # Samples don't include covariates, so append the values that were given.
        told = given_values.read(schema, values).told if path.suffix.lower() != ".npy" else {}
        last = [(name, np.full(count, cell)) for name, cell in told.items()]
        return _write(Rows(batches, count, schema.names, schema.writers, last=last), path, progress)
    if count > _GRID_SAMPLES:
        raise ConfigError(
            f"A PNG holds up to {_GRID_SAMPLES:,} images. Lower --count, or use .npy."
        )
    return _draw(model, model.sample(count, seed=seed), path)


def _draw_oddest(
    model: VAE, data: Dataset, path: Path, progress: Progress, kept: Columns
) -> OutputResult:
    if kept:
        raise ConfigError("A PNG holds only images. With --keep, write .csv or .parquet.")
    found = outliers(model, data.whole())
    part = Part(data, np.argsort(-found.score, kind="stable")[:_GRID_ODDEST])
    originals = model.preprocessing.shown(part.read())
    redrawn = model.preprocessing.shown(model.reconstruct(part))
    captions = [f"p={found.p_value[row]:.2g}  {data.ids[row]}" for row in part.rows]
    with atomic.replacing(path, "another --output") as temporary:
        error_maps.write_error_maps(originals, redrawn, captions, temporary)
    progress.note("Each image is followed by its redrawing, and then by a map of their difference.")
    return OutputResult(str(path), len(originals))


def _is_grid(model: VAE, path: Path) -> bool:
    return path.suffix.lower() == ".png" and model.preprocessing.is_image


def _ids(data: Dataset) -> Columns:
    """The rows' ids, unless they only count from 0."""
    if data.id_column:
        return [(data.id_column, data.ids), *data.other_ids.items()]
    if data.ids.dtype == object:
        return [("file", data.ids)]
    return [] if np.array_equal(data.ids, np.arange(len(data))) else [("row", data.ids)]


def _in_own_units(model: VAE, batches: Iterator[np.ndarray], count: int, ids: Columns = ()) -> Rows:
    """Return rows whose categories are written by name, and whose numbers aren't rounded."""
    schema = model.preprocessing
    words = {name: spec for name, spec in schema.writers.items() if spec.holds_words}
    return Rows(batches, count, schema.names, words, ids)


def _write(rows: Rows, path: Path, progress: Progress) -> OutputResult:
    write = _WRITERS.get(path.suffix.lower())
    if write is None:
        raise ConfigError(
            "A PNG is for images, and this output is a table. End --output in "
            f"{', '.join(_WRITERS)}."
        )

    if rows.last and write is tables.write_npy:
        raise ConfigError("An .npy holds only numbers. With --keep, write .csv or .parquet.")

    def reported(batches: Iterator[np.ndarray], done: int = 0) -> Iterator[np.ndarray]:
        for batch in batches:
            progress.advance("Writing", done := done + len(batch), rows.count)
            yield batch

    with atomic.replacing(path, "another --output") as temporary:
        write(dataclasses.replace(rows, batches=reported(rows.batches)), temporary)
    return OutputResult(str(path), rows.count)


def _draw(
    model: VAE, images: np.ndarray, path: Path, originals: np.ndarray | None = None, **layout: int
) -> OutputResult:
    with atomic.replacing(path, "another --output") as temporary:
        grids.write_grid(model.preprocessing.shown(images), temporary, originals, **layout)
    return OutputResult(str(path), len(images))
