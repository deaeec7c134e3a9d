"""Scores how odd each row is, and calibrates a trained model for that and its other uses.

A row can be odd in three ways, and each adds squares of standardised values to its score: a cell
disagrees with the rest of its row, a cell is extreme in its column, or the latents are far out.
"""

import dataclasses
import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from keras import ops

from fondue_tf.data.dataset import Part
from fondue_tf.errors import RunError
from fondue_tf.evaluation.blame import LARGEST, Evidence, blame
from fondue_tf.evaluation.latents import represent
from fondue_tf.evaluation.link_fitting import Links, fit_chain, fit_filling
from fondue_tf.evaluation.scaling import add_scaling
from fondue_tf.models import VAE, inference, links
from fondue_tf.models.prior import Prior
from fondue_tf.preprocessing import Batch
from fondue_tf.records.calibration import Calibration
from fondue_tf.records.seeds import generator

_ROWS = 4_000
_VALUES = 2**22
_LEAST_SCALE = 0.05  # The smallest scale of a column, as a share of the typical column's.


class Outliers(NamedTuple):
    """Three arrays with a value for each row.

    Attributes:
        score: 0 for a typical row, and higher for an odder one.
        p_value: The share of the rows held out in training that are at least as odd.
        why: The name of the column that is most to blame.
    """

    score: np.ndarray
    p_value: np.ndarray
    why: np.ndarray


class _Cells(NamedTuple):
    """Some rows' latents, and for each input its error when redrawn and its own value."""

    latents: np.ndarray
    errors: np.ndarray
    values: np.ndarray


def outliers(model: VAE, data: Any) -> Outliers:
    """Score how odd each row of anything that `load_data` reads is.

    A missing cell counts as neither odd nor usual.
    """
    return Outliers(*map(np.concatenate, zip(*outlier_batches(model, data), strict=True)))


def outlier_batches(model: VAE, data: Any) -> Iterator[Outliers]:
    """Do as `outliers` does, a batch at a time."""
    if model.calibration is None:
        raise RunError(
            "This model has no record of its held-out rows to compare with. Train it with "
            "`train`, or use `evaluation.score` for its reconstruction term and KL."
        )
    part, held_out = inference.rows(model, data), np.array(model.calibration.held_out)
    for span, batch in inference.batches(model, part, guessing=True):
        some = Part(part.data, part.rows[span])
        sums, why = _sums(model, model.calibration, some, batch)
        score = np.log(np.maximum(sums, 1e-6) / model.calibration.typical).astype(np.float32)
        as_odd = len(held_out) - np.searchsorted(held_out, score - 1e-5)
        p_value = (1 + as_odd) / (1 + len(held_out))
        yield Outliers(some.blanked(score), some.blanked(p_value), some.blanked(why, empty=""))


def calibrate(model: VAE, training: Part, held_out: Part, others: Iterable[float] = ()) -> None:
    """Fit all that a trained model's uses need. `others` are held-out scores of similar models."""
    add_scaling(model, training)
    training, held_out = _samples(model, training, held_out)
    usual = fit_scores(model, training, held_out)
    if model.likelihood.schema:
        copies = Part(training.data, training.rows.repeat(max(_ROWS // len(training.rows), 1)))
        points = represent(model, copies, 0).sampled
        model.prior = Prior.fit(points, len(training.rows), generator(0, "mixture"))
    both = training
    # No score is computed from the imputation links, so they can be fitted on the held-out rows
    # too.
    if held_out.data is training.data:
        both = Part(training.data, np.union1d(training.rows, held_out.rows))
    filling = fit_filling(model, both)
    scores = tuple(sorted([*usual.held_out, *others]))
    model.calibration = dataclasses.replace(usual, filling=filling, held_out=scores)


def fit_scores(model: VAE, training: Part, held_out: Part) -> Calibration:
    """Measure what is usual on a model's training rows, and the scores of its held-out rows."""
    training, held_out = _samples(model, training, held_out)
    chain = fit_chain(model, training)
    cells = [_cells(model, chain, batch) for _, batch in inference.batches(model, training)]
    latents, errors, values = map(np.concatenate, zip(*cells, strict=True))
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(latents.T, bias=True)))
    centres = np.ma.masked_invalid(values).mean(axis=0).filled(0)
    model.calibration = found = Calibration(
        error_scales=_scales(errors),
        value_centres=tuple(centres.astype(float).round(5).tolist()),
        value_scales=_scales(values - centres),
        latent_centre=tuple(latents.mean(axis=0).tolist()),
        whitening=tuple(map(tuple, (axes / np.sqrt(np.maximum(variances, 0.05))).tolist())),
        typical=len(variances) + 2 * len(centres),
        chain=chain,
    )
    typical = found.typical * float(np.exp(np.median(outliers(model, training).score)))
    model.calibration = found = dataclasses.replace(found, typical=typical)
    scores = np.sort(outliers(model, held_out).score).astype(float).round(5)
    return dataclasses.replace(found, held_out=tuple(scores.tolist()))


def _samples(model: VAE, *parts: Part) -> Iterator[Part]:
    count = min(max(_VALUES // math.prod(model.datum_shape), 200), _ROWS)
    for data, rows in parts:
        yield Part(data, np.sort(generator(0, "calibration").permutation(rows)[:count]))


def _scales(values: np.ndarray) -> tuple[float, ...]:
    """Return each column's root mean square, skipping missing cells and capping values at ±5."""
    squares = np.ma.masked_invalid(np.minimum(np.square(values, dtype=float), 25))
    scales = np.sqrt(squares.mean(axis=0).filled(1))
    least = max(_LEAST_SCALE * np.sqrt(np.mean(scales**2)), 1e-4)
    return tuple(np.maximum(scales, least).round(5).tolist())


def _cells(model: VAE, chain: Links, batch: Batch) -> _Cells:
    batch = batch._replace(inputs=ops.clip(batch.inputs, -LARGEST, LARGEST))
    latents = model.infer(batch)[0]
    redrawn, batch = inference.redraw(model, batch, latents), batch.map(ops.convert_to_numpy)
    if chain and (schema := links.schema_of(model)):
        redrawn = links.redraw(schema, chain, links.Rows.of(schema.cells(batch, redrawn), redrawn))
    return _Cells(ops.convert_to_numpy(latents), *model.preprocessing.residuals(batch, redrawn))


def _sums(
    model: VAE, usual: Calibration, part: Part, batch: Batch
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's sum of squares, and the name of the column with the largest."""
    latents, errors, values = _cells(model, usual.chain, batch)

    def redraw() -> np.ndarray:
        redrawn = inference.redraw(model, batch, ops.convert_to_tensor(latents))
        return model.preprocessing.undo(redrawn)

    sums, why = blame(model.preprocessing, Evidence(part, usual, errors, values, redraw))
    white = (latents - np.array(usual.latent_centre)) @ np.array(usual.whitening)
    return np.nan_to_num(sums + np.square(white).sum(axis=1), nan=1e30), why
