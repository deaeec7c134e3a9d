"""Reads a table's numeric columns for the linear model."""

from typing import NamedTuple

import numpy as np

from fondue_tf.data.dataset import Part
from fondue_tf.data.sampling import standardise
from fondue_tf.preprocessing.column_schema import ColumnSchema
from fondue_tf.preprocessing.columns import WILD

# The fewest measured cells that a column needs for its correlations to mean anything.
_FEWEST_CELLS = 5
# A column whose range is under this share of its largest value is constant but for rounding.
_CONSTANT = 1e-6


class Numbers(NamedTuple):
    """The columns that are numbers, ratings or a choice between two levels.

    Attributes:
        values: The rows, standardised, with NaN for a cell that is missing or an extreme outlier.
        inputs: For each column, its index among the schema's inputs.
    """

    values: np.ndarray
    inputs: np.ndarray


def read_numbers(part: Part, schema: ColumnSchema, as_written: bool = False) -> Numbers:
    """Read some rows, with the covariates' effects taken out.

    The values are transformed to the model's normal scale. With `as_written` they skip that
    transform, and are only standardised.
    """
    batch = schema.batch(part)
    is_usable = batch.mask > 0
    is_wild = (batch.targets[:, 0] >= WILD) | (batch.targets[:, -1] <= -WILD)
    is_usable[:, schema.numbers] &= ~is_wild
    places = np.flatnonzero([len(column.shares) <= 2 for column in schema.described])
    inputs = schema.starts[places]
    cells = schema.reduce(part)[:, places] if as_written else batch.inputs[:, inputs]
    values = np.where(is_usable[:, places], cells, np.nan).astype(float)
    is_kept = varies(values)
    values = values[:, is_kept]
    if batch.covariates is not None:
        design = np.hstack([batch.covariates, np.ones((len(values), 1))])
        for column in values.T:
            rows = ~np.isnan(column)
            column -= design @ np.linalg.lstsq(design[rows], column[rows], 1e-4)[0]
    return Numbers(standard_scores(values), inputs[is_kept])


def read_ratings(part: Part, schema: ColumnSchema) -> np.ndarray:
    """Read the ratings of three or more steps as they were given, with NaN for a missing one."""
    is_rating = [column.kind == "ordered" and len(column.knots) > 2 for column in schema.described]
    if not any(is_rating):
        return np.empty((len(part.rows), 0))
    answers = schema.reduce(part)[:, is_rating].astype(float)
    return answers[:, varies(answers)]


def varies(values: np.ndarray) -> np.ndarray:
    """Tell for each column whether it has enough measured cells and isn't constant."""
    is_measured = ~np.isnan(values)
    most = values.max(axis=0, initial=-np.inf, where=is_measured)
    least = values.min(axis=0, initial=np.inf, where=is_measured)
    return (is_measured.sum(axis=0) >= _FEWEST_CELLS) & (most - least > _CONSTANT * np.abs(most))


def standard_scores(values: np.ndarray) -> np.ndarray:
    """Standardise each column's measured cells, and keep NaN in the others."""
    return np.where(np.isnan(values), np.nan, standardise(values))
