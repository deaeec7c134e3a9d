"""Draws new rows from a model, with any values that were given.

Given values are handled by likelihood weighting. As the links draw a row, each given cell is set to
its value, and the row is weighted by that value's likelihood. Resampling by those weights gives the
model's conditional distribution, for columns drawn before the given one as well as after it.
"""

import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from keras import ops

from fondue_tf.backend import Tensor
from fondue_tf.errors import ConfigError, check_integer, listing, warn
from fondue_tf.models import given as reading
from fondue_tf.models import inference, links
from fondue_tf.models.given import Given
from fondue_tf.preprocessing.column_schema import ColumnSchema
from fondue_tf.preprocessing.columns import WILD, interval_means
from fondue_tf.records.seeds import generator

if TYPE_CHECKING:
    from fondue_tf.models.vae import VAE

_REDRAWS = 20
_POOL = 4_096  # The candidate rows drawn at a time. A wide table draws fewer.
_MOST_POOLS = 200  # This fills a whole batch even if only one row in 200 has the value.
_HOPELESS = 10  # Give up after this many pools if none of their rows could have the value.

# No row is kept twice, even if its weight calls for that. These thresholds are on the share of the
# total weight that is lost as a result.
_SETTLED = 0.01  # Under this, drawing stops.
_DOUBTFUL = 0.1  # Over this, there is a warning.
_USELESS = 0.5  # Over this, there is a refusal.


def sample(
    model: "VAE", count: int, seed: int = 0, given: Mapping[str, Any] | None = None
) -> Iterator[np.ndarray]:
    """Give rows drawn from the likelihood, at latents drawn from the prior."""
    if not model.covariance.has_prior:
        raise ConfigError("An Autoencoder has no prior to sample from. Train a VAE.")
    rng = generator(seed, "prior")
    values = reading.read(model.preprocessing, given)
    width = math.prod(model.preprocessing.input_shape)
    for span in inference.spans(check_integer("count", count), width):
        draw = _rows_that_have if values.cells else _valid_rows
        yield draw(model, span.stop - span.start, values, rng)


def _valid_rows(model: "VAE", count: int, given: Given, rng: np.random.Generator) -> np.ndarray:
    rows = _draw(model, count, given, rng)
    for _ in range(_REDRAWS):
        is_invalid = rows.weights == 0
        if not is_invalid.any():
            break
        again = _draw(model, int(is_invalid.sum()), given, rng)
        rows.values[is_invalid] = again.values
        rows.weights[is_invalid] = again.weights
    return rows.values


class _Rows(NamedTuple):
    """Drawn rows. One that breaks a rule, or lacks a given value, has a weight of 0."""

    values: np.ndarray
    weights: np.ndarray


def _rows_that_have(model: "VAE", count: int, given: Given, rng: np.random.Generator) -> np.ndarray:
    """Keep rows with chances in proportion to their weights, by Duffield's priority sampling."""
    width = len(model.preprocessing.names)
    pool = next(inference.spans(_POOL, width)).stop
    kept = _Rows(np.empty((0, width)), np.empty(0))
    priorities = np.empty(0)
    lacking = 1.0
    for number in range(_MOST_POOLS):
        new = _draw(model, pool, given, rng)
        priorities = np.append(priorities, new.weights / (1 - rng.random(pool)))
        best = np.argsort(-priorities, kind="stable")[: count + 1]
        kept = _Rows(*(np.concatenate(both)[best] for both in zip(kept, new, strict=True)))
        priorities = priorities[best]
        if len(best) > count and priorities[-1] > 0:
            worth = np.maximum(kept.weights[:count] / priorities[-1], 1)
            lacking = 1 - count / worth.sum()
        if lacking < _SETTLED or (number == _HOPELESS and not priorities.any()):
            break
    names = listing([*map(repr, given.cells)])
    said = f"The model draws few rows with the values given for {names}"
    if lacking > _USELESS:
        raise ConfigError(f"{said}, or none. Give commoner values, or ask for fewer rows.")
    if lacking > _DOUBTFUL:
        warn(f"{said}, so the other columns follow them only in part. Fewer rows would be truer.")
    return kept.values[rng.permutation(count)]


def _draw(model: "VAE", count: int, given: Given, rng: np.random.Generator) -> _Rows:
    covariates = None
    if given.covariates is not None:
        covariates = ops.convert_to_tensor(given.covariates.repeat(count, axis=0))
    outputs = model.generate(model.prior.sample(count, rng), covariates)
    schema = links.schema_of(model)
    if schema and model.calibration and model.calibration.chain:
        guess = ops.convert_to_numpy(model.likelihood.mean(outputs))
        fixed = _fixed(schema, given)
        values, weights = links.sample(schema, model.calibration.chain, guess, rng, fixed)
        rows = _Rows(schema.restore(values), weights)
    else:
        rows = _Rows(_unlinked(model, outputs, given, rng), np.ones(count))
    return _with_rules(schema, rows, given) if schema else rows


def _unlinked(model: "VAE", outputs: Tensor, given: Given, rng: np.random.Generator) -> np.ndarray:
    if given.cells:
        raise ConfigError(
            f"This model has no links between its columns, so `given` can name only a covariate, "
            f"and not {listing([*map(repr, given.cells)])}. A table that isn't of counts gets them "
            "when it is trained with this release."
        )
    if model.calibration:
        outputs = model.calibration.adjust_outputs(outputs)
    return inference.draw(model, outputs, rng)


def _fixed(schema: ColumnSchema, given: Given) -> dict[int, float]:
    """Return the given values that the links can put in, by their modelled columns' places.

    A value of a derived column, a share or a one-hot column can't be set directly. Rows that don't
    happen to have it are rejected.
    """
    fixed = {}
    for name, value in given.cells.items():
        place = schema.plain_places.get(name)
        if place is None:
            continue
        fixed[place] = value
        column = schema.described[place]
        if column.shares:
            continue
        score = interval_means(*column.to_normal(np.array([value])))[0]
        is_step = column.kind != "ordered" or column.valid(np.array([value]))[0] == value
        if abs(score) > WILD or not is_step:
            raise ConfigError(
                f"The training data has nothing like {value:g} in {name!r}. Give a value that it "
                f"has, from about {column.knots[0]:g} to {column.knots[-1]:g}."
            )
    return fixed


def _with_rules(schema: ColumnSchema, rows: _Rows, given: Given) -> _Rows:
    """Empty the skipped cells, and give a weight of 0 to rows that break a rule or `given`."""
    values = schema.without_skipped(rows.values)
    is_valid = np.ones(len(values), bool)
    if schema.derived:  # A rule may have no answer for a row, as when it divides by 0.
        is_skipped = np.isnan(schema.without_skipped(np.nan_to_num(rows.values, nan=-1)))
        is_valid &= ~(np.isnan(rows.values) & ~is_skipped).any(axis=1)
        for breach in schema.breaches(schema.table(values).whole()).values():
            is_valid &= breach <= 1
    for name, value in given.cells.items():
        is_valid &= np.isclose(values[:, schema.names.index(name)], value, 1e-9, 0)
    return _Rows(values, rows.weights * is_valid)
