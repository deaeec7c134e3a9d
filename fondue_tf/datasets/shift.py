"""Refusing new data that can't be what a model was trained on, such as data in other units."""

import numpy as np

from fondue_tf.data.dataset import Dataset
from fondue_tf.data.sampling import some
from fondue_tf.errors import DataError, listing, warn
from fondue_tf.preprocessing import Schema

# The fewest values needed to judge a column. Fewer could all be outliers: some of the training rows
# also lie past each end of the saved range.
_FEWEST_ROWS = 10
_MOST_ROWS = 2_000
# A column counts as shifted only if at least this share of its values lie outside its training
# range.
_NEARLY_ALL = 0.9
# Its median must also lie beyond the range, by more than this share of the range's width.
_FAR = 1 / 4


def check(schema: Schema, data: Dataset, allow_shift: bool) -> None:
    """Refuse data that has shifted from the training data, or with `allow_shift` warn of it."""
    problems = [*_other_units(data), *_other_scale(schema, data), *_far_columns(schema, data)]
    if not problems:
        return
    what = f"{data.name} is unlike the data that the model was trained on"
    causes = f"{what}: {listing(problems, 12, '; ')}."
    if not allow_shift:
        raise DataError(
            f"{causes} Convert it to the units of the training data, or train on data like it. To "
            "go on with its numbers as they are, pass --allow_shift."
        )
    warn(f"{what}{{cells}}. Its numbers are taken as they are.", cells=causes[len(what) : -1])


def _other_units(data: Dataset) -> list[str]:
    if data.table is None:
        return []
    problems = []
    for name, cell in data.table.other_units.items():
        unit = data.table.spec[name].format.unit
        was = f"was in {unit}" if unit else "had no unit"
        problems.append(f"{name!r} {was}, and now has {cell!r}")
    return problems


def _other_scale(schema: Schema, data: Dataset) -> list[str]:
    if schema.spec and schema.spec.is_counts is False and data.is_counts:
        return ["it holds raw counts, where the training data was normalised or logged"]
    return []


def _far_columns(schema: Schema, data: Dataset) -> list[str]:
    if not any(schema.ranges) or not isinstance(data.inputs, np.ndarray):
        return []
    sample = data.inputs[some(len(data), _MOST_ROWS)]
    problems = []
    for name, ends, values in zip(schema.names, schema.ranges, sample.T, strict=True):
        values = values[~np.isnan(values)]
        if ends is None or len(values) < _FEWEST_ROWS:
            continue
        low, high = ends
        if np.mean((values < low) | (values > high)) < _NEARLY_ALL:
            continue
        median = float(np.median(values))
        # For whole numbers, one step past the range doesn't count as a shift.
        step = 1 if (values % 1 == 0).all() else 0
        if max(low - median, median - high) > max(_FAR * (high - low), step):
            problems.append(f"{name!r} was {low:.4g} to {high:.4g}, and is now about {median:.4g}")
    return problems
