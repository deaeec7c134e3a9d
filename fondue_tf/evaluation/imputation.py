"""Fills the missing cells of a table with what a model expects there, or with plausible draws."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from keras import ops

from fondue_tf.datasets import Dataset
from fondue_tf.datasets.dataset import Part
from fondue_tf.datasets.preprocessing import Batch
from fondue_tf.errors import ConfigError, check_integer
from fondue_tf.evaluation import linear_filling
from fondue_tf.models import VAE, inference
from fondue_tf.records.seeds import generator

_BLEND_ROWS = 1_000
_HIDDEN = 0.2
_PAIRS = 8
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(21)


def impute(model: VAE, data: Any, *, draws: int | None = None, seed: int = 0) -> np.ndarray:
    """Return a table's values with the missing ones filled in, and the others as they were.

    The columns are the model's, and a category is its code, as in `VAE.reconstruct`.

    Args:
        model: A model of a table.
        data: Anything that `load_data` reads.
        draws: How many plausible fillings to give, on a new first axis. By default there is one,
            with the best guess for each cell.
        seed: Fixes the draws.
    """
    if model.preprocessing.is_image:
        raise ConfigError("`impute` is for tables, and this is a model of images.")
    if not isinstance(data, Dataset | Part):
        data = model.preprocessing.load(data, missing="impute")
    part, rng = inference.rows(model, data), generator(seed, "impute")
    schema: Any = model.preprocessing
    values = np.array(part.read(), float)
    filled = np.repeat(values[None], 1 if draws is None else check_integer("draws", draws), axis=0)
    rows = np.flatnonzero(np.isnan(values).any(axis=1))
    batches = inference.batches(model, Part(part.data, part.rows[rows])) if len(rows) else ()
    for span, batch in batches:
        some = rows[span]
        guesses = _drawn(model, batch, rng, draws) if draws else [_expected(model, batch, seed)]
        for target, guess in zip(filled, guesses, strict=True):
            if schema.derived:  # A derived cell follows from its row as that now stands.
                given = schema.reduce(Part(part.data, part.rows[some]))
                drawn = schema.reduce(schema.table(guess).whole())
                guess = schema.restore(np.where(np.isnan(given), drawn, given))
            target[some] = np.where(np.isnan(values[some]), guess, values[some])
    return filled if draws else filled[0]


def fit_blend(model: VAE, training: Part, held_out: Part) -> tuple[tuple[float, ...], float]:
    """Return a linear model of the inputs, and how far to move the model's guesses towards its.

    The two err differently, so a blend beats both. It is fitted on hidden cells of held-out rows,
    which the linear model sees only afterwards.
    """
    schema: Any = model.preprocessing
    if not schema.maskable or not len(schema.numbers):
        return (), 0.0
    part = Part(held_out.data, np.resize(held_out.rows, _BLEND_ROWS))
    hidden = generator(0, "blend").random((_BLEND_ROWS, len(schema.described))) < _HIDDEN
    seen, whole, holed = schema.batch(training), schema.batch(part), schema.batch(part, hidden)
    guessed = linear_filling.fill(schema, linear_filling.fit(schema, seen), holed)
    is_scored = (hidden & (whole.mask > 0))[:, schema.numbers]
    truth, linear, own = (
        array[:, schema.starts[schema.numbers]][is_scored]
        for array in (whole.inputs, guessed, inference.redraw(model, holed))
    )
    apart, rest = linear - own, slice(len(held_out.rows))
    both = Batch(
        np.vstack([seen.inputs, whole.inputs[rest]]), mask=np.vstack([seen.mask, whole.mask[rest]])
    )
    share = np.clip(apart @ (truth - own) / (apart @ apart + 1e-9), 0, 1)
    return linear_filling.fit(schema, both), float(share)


def _drawn(model: VAE, batch: Batch, rng: np.random.Generator, draws: int) -> Iterator[np.ndarray]:
    posterior = model.infer(batch)
    for _ in range(draws):
        latents = inference.draw_latents(model, posterior, rng)
        yield inference.draw(model, model.generate(latents, batch.covariates), rng)


def _expected(model: VAE, batch: Batch, seed: int) -> np.ndarray:
    """Return each number's mean, made valid, and each category's likeliest level."""
    schema: Any = model.preprocessing
    mean, parameters = model.infer(batch)
    if not schema.maskable:
        return model.decode(ops.convert_to_numpy(mean))
    half = generator(seed, "expected").standard_normal((_PAIRS, 1, model.covariance.noise_dim))
    noises = (ops.convert_to_tensor(x.repeat(len(mean), 0), "float32") for x in (*half, *-half))
    latents = (mean + model.covariance.deviation(parameters, noise) for noise in noises)
    redrawn = [inference.redraw(model, batch, each) for each in latents]
    centre, variance = np.mean(redrawn, axis=0), np.var(redrawn, axis=0)
    values, scales = schema.likeliest(centre), ops.convert_to_numpy(model.likelihood.scale)
    if usual := model.calibration:
        linear = linear_filling.fill(schema, usual.input_factor, batch.map(ops.convert_to_numpy))
        centre += usual.linear_share * (linear - centre)
    for place, scale in zip(schema.numbers, scales, strict=True):
        column, slot = schema.described[place], schema.starts[place]
        scores = centre[:, slot] + np.outer(_NODES, np.sqrt(variance[:, slot] + scale**2))
        values[:, place] = column.valid(_WEIGHTS @ column.from_normal(scores) / _WEIGHTS.sum())
    return schema.restore(values)
