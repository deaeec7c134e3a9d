"""Adds up what is odd in each row, and names the cell or pixel that is most to blame."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fondue_tf.data.dataset import Part
from fondue_tf.preprocessing import ImageComponents, Schema, TableLayout
from fondue_tf.preprocessing.column_schema import ColumnSchema
from fondue_tf.preprocessing.layout import widths
from fondue_tf.records.calibration import Calibration

# Inputs are clipped to this. Larger ones overflow the networks, and are outliers either way.
LARGEST = 1e6

# What an unseen category, a changed constant or a broken rule adds to a row's sum of squares.
_IMPOSSIBLE = 1e4
_WILD = 100  # The squared score of a wild cell: one that is ten standard deviations out.


class Evidence(NamedTuple):
    """A model's reconstruction errors on some rows, from which their outlier scores are made.

    Attributes:
        errors: Each input's error in the reconstruction, or NaN if it is missing.
        values: Each input's value, or NaN if it is missing.
        redraw: Returns the reconstructed rows, in their own units.
    """

    part: Part
    usual: Calibration
    errors: np.ndarray
    values: np.ndarray
    redraw: Callable[[], np.ndarray]

    def squares(self) -> tuple[np.ndarray, np.ndarray]:
        """Return how badly each input fits its row, and how rare it is in its column."""
        misfit = np.square(self.errors / np.array(self.usual.error_scales))
        centred = self.values - np.array(self.usual.value_centres)
        return misfit, np.square(centred / np.array(self.usual.value_scales))


class Blame(NamedTuple):
    """Each row's sum of squares, and the name of the column with the largest."""

    sums: np.ndarray
    why: np.ndarray


@functools.singledispatch
def blame(schema: Schema, evidence: Evidence) -> Blame:
    """Return each row's sum of squares and the column most to blame, by the schema's type."""
    misfit, rarity = evidence.squares()
    worst = np.maximum(misfit, rarity).argmax(axis=1)
    return Blame(misfit.sum(axis=1) + rarity.sum(axis=1), np.array(schema.names)[worst])


@blame.register
def _of_components(schema: ImageComponents, evidence: Evidence) -> Blame:
    """Blame the pixel with the largest error, since a component would mean nothing to the user."""
    misfit, rarity = evidence.squares()
    errors = np.abs(evidence.part.read() - evidence.redraw()).reshape(len(misfit), -1)
    why = np.array(schema.names)[errors.argmax(axis=1)]
    return Blame(misfit.sum(axis=1) + rarity.sum(axis=1), why)


@blame.register
def _of_table(schema: TableLayout, evidence: Evidence) -> Blame:
    return _by_column(schema, evidence, schema.reduce(evidence.part), *evidence.squares())


@blame.register
def _of_columns(schema: ColumnSchema, evidence: Evidence) -> Blame:
    misfit, rarity = evidence.squares()
    starts = schema.starts[list(schema.slots)]  # A category's errors are already in standard units.
    misfit[:, starts] = evidence.errors[:, starts] ** 2
    rarity[:, starts] = evidence.values[:, starts] ** 2
    cells = schema.reduce(evidence.part)
    centres, spreads = schema.moments  # Ranks hide how far out a skewed column's value is.
    extremes = np.square(np.clip((cells - centres) / spreads, -LARGEST, LARGEST))
    return _by_column(schema, evidence, cells, misfit, rarity, extremes)


def _by_column(
    schema: TableLayout,
    evidence: Evidence,
    cells: np.ndarray,
    misfit: np.ndarray,
    rarity: np.ndarray,
    extremes: np.ndarray | float = 0.0,
) -> Blame:
    """Score a table's modelled `cells`. `extremes` affect which is blamed, but not the sum."""
    part = evidence.part
    levels = [schema.modelled.categories.get(name, ()) for name in schema.modelled.names]
    if any(levels):
        starts = np.cumsum([0, *widths(levels)[:-1]])
        misfit = np.maximum.reduceat(misfit, starts, axis=1)
        rarity = np.maximum.reduceat(rarity, starts, axis=1)
    is_missing = np.isnan(cells)
    is_unseen = (cells < 0) & np.array([bool(each) for each in levels])
    misfit = np.where(is_missing, 0, np.where(is_unseen, _IMPOSSIBLE, misfit))
    rarity = np.where(is_missing | is_unseen, 0, rarity)
    worst = np.fmax(np.maximum(misfit, rarity), extremes)
    why = np.array(schema.modelled.names, object)[worst.argmax(axis=1)]
    why[is_missing.all(axis=1)] = ""
    sums = misfit.sum(axis=1) + rarity.sum(axis=1) + evidence.usual.typical * is_missing.mean(1)
    # A wild cell also breaks the rules that use it. Then blame the cell, and not the derived
    # column.
    is_tame = worst.max(axis=1) < _WILD
    for name, breach in schema.breaches(part).items():
        why = np.where(is_tame & (breach > 1), name, why)
        sums = sums + _IMPOSSIBLE * (breach > 1)
    if part.data.changed is not None:
        changed = part.data.changed[part.rows]
        why = np.where(changed != "", changed, why)
        sums = sums + _IMPOSSIBLE * (changed != "")
    return Blame(sums, why)
