"""Fills the missing cells of a table with what a model expects there, or with plausible draws."""

from typing import Any

import numpy as np
from keras import ops
from scipy.special import ndtr, ndtri

from fondue_tf.data.dataset import Part
from fondue_tf.datasets import load_for
from fondue_tf.errors import ConfigError, check_integer
from fondue_tf.evaluation import reconciling
from fondue_tf.models import VAE, inference, links
from fondue_tf.preprocessing import Batch
from fondue_tf.preprocessing.columns import Column
from fondue_tf.records.seeds import generator

_SURE = 0.9  # A level this likely is taken as known, when the row's later gaps are filled.
_SHARES = (np.arange(48)[:, None] + 0.5) / 48  # the quantiles whose mean is a number's best guess


def impute(
    model: VAE, data: Any, *, draws: int | None = None, seed: int = 0, allow_shift: bool = False
) -> np.ndarray:
    """Return a table's values with the missing ones filled in, and the others as they were.

    The columns are the model's, and a category is its code, as in `VAE.reconstruct`. A cell such
    as `<0.61` gets a value beyond its limit.

    Args:
        model: A model of a table.
        data: Anything that `load_data` reads.
        draws: How many plausible fillings to give, on a new first axis. By default there is one,
            with the best guess for each cell.
        seed: Fixes the draws.
        allow_shift: Whether to go on with data in another unit, or far outside the training range.
    """
    if model.preprocessing.is_image:
        raise ConfigError("`impute` is for tables, and this is a model of images.")
    if not isinstance(data, Part):
        data = load_for(
            model.preprocessing, data, allow_shift=allow_shift, missing="impute"
        ).whole()
    part = inference.rows(model, data)
    count = draws if draws is None else check_integer("draws", draws)
    filled, schema = _fill(model, part, count, seed), model.preprocessing
    if schema.derived and (is_left := np.isnan(filled).any(axis=0)).any():
        # A rule has no answer for a rare source, or one of 0. Guess as if that were missing too.
        rows = np.flatnonzero(is_left.any(axis=1))
        values = np.array(part.data.inputs[part.rows[rows]], float)
        for rule in (rule for rule in schema.derived.rules if rule.name in schema.names):
            is_lost = is_left[rows, schema.names.index(rule.name)]
            values[np.ix_(is_lost, np.isin(schema.names, rule.sources))] = np.nan
        again = _fill(model, schema.table(values).whole(), count, seed)  # type: ignore[attr-defined]
        filled[:, rows] = np.where(np.isnan(filled[:, rows]), again, filled[:, rows])
    filled = np.stack([part.blanked(each) for each in filled])
    return filled if draws else filled[0]


def _fill(model: VAE, part: Part, draws: int | None, seed: int) -> np.ndarray:
    rng = generator(seed, "impute")
    schema: Any = model.preprocessing
    values = np.array(part.read(), float)
    if part.data.censored is not None and model.calibration and model.calibration.filling:
        values[part.data.censored[part.rows] != 0] = np.nan
    filled = np.repeat(values[None], draws or 1, axis=0)
    rows = np.flatnonzero(np.isnan(values).any(axis=1))
    gapped = Part(part.data, part.rows[rows])
    for span, batch in inference.batches(model, gapped, guessing=True) if len(rows) else ():
        some, own = Part(part.data, gapped.rows[span]), values[rows[span]]
        for target in filled:
            if model.calibration and model.calibration.filling:
                guess = _linked(model, some, batch, rng if draws else None)
            elif draws:
                latents = inference.draw_latents(model, model.infer(batch), rng)
                guess = inference.draw(model, model.generate(latents, batch.covariates), rng)
            elif blend := getattr(model.calibration, "best_guess", None):  # of an earlier format
                guess = blend(model, batch, seed)
            else:
                guess = schema.undo(inference.redraw(model, batch))
            guess = np.where(np.isnan(own), guess, own)
            target[rows[span]] = reconciling.reconcile(schema, guess, np.isnan(own))
    return filled


def _linked(model: VAE, part: Part, batch: Batch, rng: np.random.Generator | None) -> np.ndarray:
    """Return whole rows. Each missing cell gets its mean given the others, or in turn a draw."""
    schema: Any = model.preprocessing
    assert model.calibration is not None
    (values, sides), given = reconciling.modelled(schema, part), batch.map(ops.convert_to_numpy)
    if sides.any():  # A cell's links expect guesses that were made without it.
        batch = schema.hide(given, sides != 0).map(ops.convert_to_tensor)
    posterior = model.infer(batch)
    latents = inference.draw_latents(model, posterior, rng) if rng else posterior[0]
    guess, linear = inference.redraw(model, batch, latents), ops.convert_to_numpy(batch.inputs)
    rows = links.Rows.of(np.where(given.mask[:, schema.owners], given.inputs, guess), guess, linear)
    is_open, allowed = np.isnan(values) | (sides != 0), reconciling.allowed_levels(schema, part)
    for place in (place for place in links.order(schema) if is_open[:, place].any()):
        at, column = np.flatnonzero(is_open[:, place]), schema.described[place]
        own, is_settled = model.calibration.filling[place], np.full(len(at), bool(rng))
        expected = links.predict(schema, own, rows, place)[:, at]
        if column.shares:
            chances = schema.level_chances(place, expected.T + 1e-30)
            chances *= allowed[place][at] if place in allowed else 1
            values[at, place] = links.pick(chances, rng) if rng else chances.argmax(axis=1)
            is_settled |= chances.max(axis=1) > _SURE * chances.sum(axis=1)
        else:
            link, shares = own[0], rng.random((1, len(at))) if rng else _SHARES
            # Drawn latents bring a part of the doubt with them.
            rest = link.scale**2 - bool(rng) * (link.weights[1] * link.doubt) ** 2
            scale, edges = (
                np.sqrt(max(rest, link.scale**2 / 10)),
                (values[at, place], sides[at, place]),
            )
            values[at, place] = _number(column, expected[0], scale, shares, *edges)
        settled = links.as_inputs(schema, place, values[at[is_settled], place])
        rows.cells[np.ix_(schema.owners == place, at[is_settled])] = settled
    return schema.restore(values)


def _number(
    column: Column,
    means: np.ndarray,
    scale: float,
    shares: np.ndarray,
    limits: np.ndarray,
    sides: np.ndarray,
) -> np.ndarray:
    """Return the mean of some quantiles of each cell, in its own units and beyond any limit."""
    values = column.valid(column.from_normal(means + scale * ndtri(shares)).mean(axis=0))
    if not len(at := np.flatnonzero(sides)):
        return values
    limit, side = limits[at], sides[at]
    edge = np.where(side > 0, *column.to_normal(limit))
    gap = side * (means[at] - edge) / scale
    depth = scale * (gap - ndtri(shares[:, at % shares.shape[1]] * ndtr(gap.clip(-30)) + 1e-300))
    # Nothing was measured out there, so the column's scale goes on as it does just inside.
    inside = column.from_normal(edge - side)
    step, depth = np.maximum(side * (limit - inside), 0.01 * np.ptp(column.knots)), depth.clip(0, 4)
    is_amount = (side < 0) & (limit > 0) & (column.knots[0] > 0)
    shrunk = limit * (1 + step / np.where(is_amount, limit, np.inf)) ** -depth
    values[at] = np.where(is_amount, shrunk, limit + side * step * depth).mean(axis=0)
    return values
