"""Fills the missing cells of a table with what a model expects there, or with plausible draws."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from keras import ops
from scipy.special import ndtr, ndtri

from fondue_tf.data.dataset import Part
from fondue_tf.datasets import load_for
from fondue_tf.errors import ConfigError, check_integer
from fondue_tf.evaluation import panel_filling, reconciling
from fondue_tf.evaluation.panel_filling import Proposal
from fondue_tf.models import VAE, inference, links
from fondue_tf.preprocessing import Batch
from fondue_tf.preprocessing.column_schema import ColumnSchema
from fondue_tf.preprocessing.columns import Column
from fondue_tf.records.seeds import generator

_SURE = 0.9  # A level this likely is taken as known, when the row's later gaps are filled.
_TYPICAL_ROWS = 256
_SHARES = (np.arange(48)[:, None] + 0.5) / 48  # the quantiles whose mean is a number's best guess


def impute(
    model: VAE,
    data: Any,
    *,
    draws: int | None = None,
    seed: int = 0,
    allow_shift: bool = False,
    fill_skipped: bool = False,
) -> np.ndarray:
    """Return a table's values with the missing ones filled in, and the others as they were.

    The columns are the model's, and a category is its code, as in `VAE.reconstruct`. A cell such
    as `<0.61` gets a value beyond its limit. If the model was trained on groups or on a series,
    a row's group and its neighbours in time, among the rows of `data`, help to fill it.

    Args:
        model: A model of a table.
        data: Anything that `load_data` reads.
        draws: How many plausible fillings to give, on a new first axis. By default there is one,
            with the best guess for each cell.
        seed: Fixes the draws.
        allow_shift: Whether to go on with data in another unit, or far outside the training range.
        fill_skipped: Whether to fill the questions that another answer skips. By default they
            stay NaN.
    """
    if model.preprocessing.is_image:
        raise ConfigError("`impute` is for tables, and this is a model of images.")
    if not isinstance(data, Part):
        data = load_for(
            model.preprocessing, data, allow_shift=allow_shift, missing="impute"
        ).whole()
    part = inference.rows(model, data)
    count = draws if draws is None else check_integer("draws", draws)
    schema = links.schema_of(model)
    if schema and model.calibration and model.calibration.filling:
        filled = _fill_linked(model, schema, part, count, seed)
    else:
        filled = _fill_unlinked(model, part, count, seed)
    if fill_skipped and np.isnan(filled).any():
        filled = np.where(np.isnan(filled), _commonest(model), filled)
    elif schema and not fill_skipped:
        is_gap = np.isnan(part.read())
        filled = np.stack([schema.without_skipped(each, is_gap) for each in filled])
    filled = np.stack([part.blanked(each) for each in filled])
    return filled if draws else filled[0]


def _commonest(model: VAE) -> np.ndarray:
    """Return each column's commonest value in the model's samples, to fill cells left empty."""
    from scipy.stats import mode  # only now, since it is slow to import

    rng = generator(0, "typical")
    drawn = inference.draw(model, model.generate(model.prior.sample(_TYPICAL_ROWS, rng)), rng)
    return mode(drawn, nan_policy="omit").mode


def _fill_unlinked(model: VAE, part: Part, draws: int | None, seed: int) -> np.ndarray:
    """Return the fillings of a model that has no links, from its decoder alone."""
    schema = links.schema_of(model)
    rng = generator(seed, "impute")
    values = np.array(part.read(), float)
    filled = np.repeat(values[None], draws or 1, axis=0)
    for rows, batch in _gapped(model, part, values):
        for target in filled:
            if draws:
                latents = inference.draw_latents(model, model.infer(batch), rng)
                guess = inference.draw(model, model.generate(latents, batch.covariates), rng)
            else:
                guess = model.preprocessing.undo(inference.redraw(model, batch))
                if model.calibration:
                    guess = model.calibration.adjust_guess(guess, model, batch, seed)
            is_gap = np.isnan(values[rows])
            guess = np.where(is_gap, guess, values[rows])
            target[rows] = reconciling.reconcile(schema, guess, is_gap) if schema else guess
    return filled


def _fill_linked(
    model: VAE, schema: ColumnSchema, part: Part, draws: int | None, seed: int
) -> np.ndarray:
    """Return each filling: from a row's neighbours where they help, and otherwise by the links."""
    filled = _fill_once(
        model, schema, part, panel_filling.propose(model, schema, part), draws, seed
    )
    is_left = np.isnan(filled).any(axis=0)
    if not (schema.derived and is_left.any()):
        return filled
    # A derived cell is still empty if its rule gives no value, as for a rare source or a source of
    # 0. Fill those rows again, with the rule's sources treated as missing too.
    rows = np.flatnonzero(is_left.any(axis=1))
    values = np.array(part.data.inputs[part.rows[rows]], float)
    for rule in (rule for rule in schema.derived.rules if rule.name in schema.names):
        is_lost = is_left[rows, schema.names.index(rule.name)]
        values[np.ix_(is_lost, np.isin(schema.names, rule.sources))] = np.nan
    again = _fill_once(model, schema, schema.table(values).whole(), {}, draws, seed)
    filled[:, rows] = np.where(np.isnan(filled[:, rows]), again, filled[:, rows])
    return filled


def _fill_once(
    model: VAE,
    schema: ColumnSchema,
    part: Part,
    proposals: Mapping[int, Proposal],
    draws: int | None,
    seed: int,
) -> np.ndarray:
    rng = generator(seed, "impute") if draws else None
    values = np.array(part.read(), float)
    if part.data.censored is not None:
        values[part.data.censored[part.rows] != 0] = np.nan
    filled = np.repeat(values[None], draws or 1, axis=0)
    for rows, batch in _gapped(model, part, values):
        some = Part(part.data, part.rows[rows])
        own = values[rows]
        weights = reconciling.level_weights(schema, some)
        for target in filled:
            cells, sides = reconciling.modelled(schema, some)
            for place, proposal in proposals.items():
                proposal.put(cells[:, place], rows, weights.get(place), rng)
            if proposals:
                batch = schema.prepare_modelled(cells, sides)._replace(covariates=batch.covariates)
            guess = schema.restore(_linked(model, schema, batch, cells, sides, weights, rng))
            guess = np.where(np.isnan(own), guess, own)
            guess = reconciling.with_numeric_gates(schema, guess, some.read())
            target[rows] = reconciling.reconcile(schema, guess, np.isnan(own))
    return filled


def _gapped(model: VAE, part: Part, values: np.ndarray) -> Iterator[tuple[np.ndarray, Batch]]:
    """Yield the positions and the batch of the rows that have missing values, a batch at a time."""
    rows = np.flatnonzero(np.isnan(values).any(axis=1))
    if len(rows):
        gapped = Part(part.data, part.rows[rows])
        for span, batch in inference.batches(model, gapped, guessing=True):
            yield rows[span], batch


def _linked(
    model: VAE,
    schema: ColumnSchema,
    batch: Batch,
    values: np.ndarray,
    sides: np.ndarray,
    weights: Mapping[int, np.ndarray],
    rng: np.random.Generator | None,
) -> np.ndarray:
    """Fill each gap in the modelled `values` with its conditional mean, or with a draw if `rng`.

    `sides` marks the cells that are only limits, such as "<0.5". `weights` multiply the level
    probabilities of some categories.
    """
    assert model.calibration is not None
    given = batch.map(ops.convert_to_numpy)
    # Hide the limits, since a cell's links were fitted on guesses made without that cell.
    batch = (schema.hide(given, sides != 0) if sides.any() else batch).map(ops.convert_to_tensor)
    posterior = model.infer(batch)
    latents = inference.draw_latents(model, posterior, rng) if rng else posterior[0]
    guess = inference.redraw(model, batch, latents)
    rows = links.Rows.of(schema.cells(given, guess), guess, ops.convert_to_numpy(batch.inputs))
    is_open = np.isnan(values) | (sides != 0)
    for place in (place for place in links.order(schema) if is_open[:, place].any()):
        at = np.flatnonzero(is_open[:, place])
        column = schema.described[place]
        own = model.calibration.filling[place]
        is_settled = np.full(len(at), bool(rng))
        expected = links.predict(schema, own, rows, place)[:, at]
        if column.shares:
            chances = schema.level_chances(place, expected.T + 1e-30)
            chances *= weights[place][at] if place in weights else 1
            values[at, place] = links.pick(chances, rng) if rng else chances.argmax(axis=1)
            is_settled |= chances.max(axis=1) > _SURE * chances.sum(axis=1)
        else:
            link = own[0]
            shares = rng.random((1, len(at))) if rng else _SHARES
            # Sampled latents already add part of the variance, so draw only the rest.
            rest = link.scale**2 - bool(rng) * (link.weights[1] * link.doubt) ** 2
            scale = np.sqrt(max(rest, link.scale**2 / 10))
            limits = values[at, place]
            values[at, place] = _number(
                column, expected[0], scale, shares, limits, sides[at, place]
            )
        settled = links.as_inputs(schema, place, values[at[is_settled], place])
        rows.cells[np.ix_(schema.owners == place, at[is_settled])] = settled
    return values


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
    # No values were seen beyond the limit, so extrapolate the column's scale from just inside it.
    inside = column.from_normal(edge - side)
    step, depth = np.maximum(side * (limit - inside), 0.01 * np.ptp(column.knots)), depth.clip(0, 4)
    is_amount = (side < 0) & (limit > 0) & (column.knots[0] > 0)
    shrunk = limit * (1 + step / np.where(is_amount, limit, np.inf)) ** -depth
    values[at] = np.where(is_amount, shrunk, limit + side * step * depth).mean(axis=0)
    return values
