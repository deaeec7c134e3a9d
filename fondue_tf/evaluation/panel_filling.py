"""Fills the gaps of a panel or a series from each row's group and its neighbours in time.

Each column is first kriged alone. Then it is kriged with three kinds of predictor: what the model
expects from the rest of the row, the row's other numbers, and the other groups at the same time.
All of it is fitted on the file that is filled, since the model saves no row.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from keras import ops
from scipy.special import ndtri

from fondue_tf.data.dataset import Part
from fondue_tf.datasets.timeline import Timeline, timeline
from fondue_tf.evaluation import link_fitting, reconciling
from fondue_tf.evaluation.kriging import Prediction, krige
from fondue_tf.models import VAE, inference, links
from fondue_tf.preprocessing.column_schema import ColumnSchema
from fondue_tf.preprocessing.columns import Column
from fondue_tf.records.calibration import Link

_MOST_PREDICTORS = 12  # The most other numeric columns that are used as predictors.
# Positive columns with more skewness than this vary multiplicatively, so their logarithms are
# kriged.
_SKEWED = 1.0
_SCORES = ndtri((np.arange(16) + 0.5) / 16)  # the quantiles whose mean is the model's guess
# A floor on a level's probability, so that a rule can still select that level.
_LEAST_CHANCE = 1e-4


@dataclass(frozen=True)
class _Scale:
    """The scale on which a column is kriged. Unlike the model's, it doesn't compress the tails.

    Attributes:
        low: The least value of the file and of the training data.
        high: The greatest.
        is_named: For a category, which levels have a name to fill a gap with.
    """

    column: Column
    is_log: bool = False
    low: float = 0.0
    high: float = 0.0
    is_named: np.ndarray | None = None

    @classmethod
    def of(cls, schema: ColumnSchema, place: int, values: np.ndarray) -> Self:
        column = schema.described[place]
        if column.shares:
            return cls(column, is_named=schema.named_shares[place] > 0)
        values = values[~np.isnan(values)]
        both = np.append(values, column.knots)
        is_log = both.min() > 0 and _skewness(values) > max(_SKEWED, -_skewness(np.log(values)))
        return cls(column, bool(is_log), both.min(), both.max())

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Return some cells as (rows, outputs). A gap or an unseen level is NaN."""
        if self.column.shares:
            flags = values[:, None] == np.arange(len(self.column.shares))
            return np.where(values[:, None] >= 0, flags, np.nan)
        return (np.log(values) if self.is_log else values)[:, None]

    def undo(self, outputs: np.ndarray) -> np.ndarray:
        """Return the cells that some outputs stand for."""
        if self.column.shares:
            return outputs.argmax(axis=1)
        ends = self.apply(np.array([self.low, self.high]))
        inside = np.clip(outputs[:, 0], *ends)
        return np.exp(inside) if self.is_log else inside


class Proposal(NamedTuple):
    """The kriging predictions for some gaps of one column.

    Attributes:
        rows: The places of the gaps among the rows that are filled.
    """

    rows: np.ndarray
    prediction: Prediction
    scale: _Scale

    def put(
        self,
        cells: np.ndarray,
        rows: np.ndarray,
        weights: np.ndarray | None,
        rng: np.random.Generator | None,
    ) -> None:
        """Put the best guesses, or draws, into the column's `cells` of some rows.

        `weights` multiply the chances of a category's levels in those rows.
        """
        _, at, own = np.intersect1d(rows, self.rows, assume_unique=True, return_indices=True)
        means = self.prediction.means[own]
        if self.scale.column.shares:
            chances = np.maximum(means, _LEAST_CHANCE) * self.scale.is_named
            chances *= 1 if weights is None else weights[at]
            cells[at] = links.pick(chances, rng) if rng else chances.argmax(axis=1)
        else:
            outputs = rng.normal(means, self.prediction.deviations[own, None]) if rng else means
            cells[at] = self.scale.column.valid(self.scale.undo(outputs))


def propose(model: VAE, schema: ColumnSchema, part: Part) -> dict[int, Proposal]:
    """Return a proposal for each modelled column, by position, where kriging beats the model."""
    if schema.panel is None:
        return {}
    values, sides = reconciling.modelled(schema, part)
    # Limits such as "<0.5" aren't gaps here. The links fill those, since they respect the limit.
    is_gap = np.isnan(values)
    values[sides != 0] = np.nan
    compared = [n for n in schema.numbers if schema.modelled.names[n] not in schema.panel.clocks]
    line = timeline(schema.panel, part, values[:, compared]) if is_gap.any() else None
    if line is None:
        return {}
    table = _Table(schema, line, values[line.order], is_gap[line.order])
    for place in table.gaps:
        table.fill(place)
    places = list(table.predictions)
    if not places:
        return {}
    guesses = _guesses(model, schema, Part(part.data, part.rows[line.order]), table)
    for place in places:
        table.fill(place, guesses[place])
    return {
        place: Proposal(line.order[found.rows], found, table.scales[place])
        for place, found in table.predictions.items()
        if _is_better(found, guesses[place] - table.targets(place))
    }


def _is_better(found: Prediction, misses: np.ndarray) -> bool:
    """Tell whether kriging beats a guess with these errors, with a margin for its own tuning."""
    return found.error * (1 + len(found.tried) ** -0.5) < np.mean(misses[found.tried] ** 2)


class _Table:
    """The modelled columns in the timeline's order, while they are filled."""

    def __init__(
        self, schema: ColumnSchema, line: Timeline, values: np.ndarray, is_gap: np.ndarray
    ) -> None:
        self.scales = [_Scale.of(schema, place, cells) for place, cells in enumerate(values.T)]
        self.gaps = {n: np.flatnonzero(gaps) for n, gaps in enumerate(is_gap.T) if gaps.any()}
        self.filled = values.copy()
        self.predictions: dict[int, Prediction] = {}
        self._line = line
        self._values = values
        self._places = schema.numbers
        self._numbers = np.zeros(values.shape)
        for place in self._places:
            self._update(place)

    def targets(self, place: int) -> np.ndarray:
        """Return what was measured of a column."""
        return self.scales[place].apply(self._values[:, place])

    def fill(self, place: int, guess: np.ndarray | None = None) -> None:
        """Krige a column's gaps: alone, or with the model's guesses and the other predictors."""
        targets = self.targets(place)
        predictors = np.empty((*targets.shape, 0)) if guess is None else guess[:, :, None]
        if guess is not None and place in self._places:
            others = np.column_stack([self._at_same_time(place), self._companions(place)])
            predictors = np.concatenate([predictors, others[:, None]], axis=2)
        found = krige(self._line, targets, predictors, self.gaps[place])
        if found is None:
            return
        self.predictions[place] = found
        self.filled[found.rows, place] = self.scales[place].undo(found.means)
        if place in self._places:
            self._update(place)

    def _update(self, place: int) -> None:
        """Store a numeric column as a predictor: centred, with 0 where it is still missing."""
        numbers = np.ma.masked_invalid(self.scales[place].apply(self.filled[:, place])[:, 0])
        self._numbers[:, place] = np.ma.filled(numbers - numbers.mean(), 0)

    def _companions(self, place: int) -> np.ndarray:
        """Return the other numeric columns, or if many, those that change most like this one."""
        others = self._places[self._places != place]
        if len(others) > _MOST_PREDICTORS:
            steps = np.diff(self._numbers, axis=0)[self._line.has_previous]
            likeness = np.abs(steps[:, place] @ steps) / (np.linalg.norm(steps, axis=0) + 1e-300)
            others = others[np.argsort(-likeness[others])[:_MOST_PREDICTORS]]
        return self._numbers[:, others]

    def _at_same_time(self, place: int) -> np.ndarray:
        """Return how far the other groups are from their own means, at each row's time."""
        numbers = self._numbers[:, place]
        groups = np.unique(self._line.groups, return_inverse=True)[1]
        times = np.unique(self._line.times, return_inverse=True)[1]
        moves = numbers - (np.bincount(groups, numbers) / np.bincount(groups))[groups]
        others = np.bincount(times)[times] - 1
        return (np.bincount(times, moves)[times] - moves) / np.maximum(others, 1)


def _guesses(model: VAE, schema: ColumnSchema, part: Part, table: _Table) -> dict[int, np.ndarray]:
    """Return what the model expects of each cell from the rest of its row, on the table's scale."""
    assert model.calibration is not None
    found: dict[int, list[np.ndarray]] = {place: [] for place in table.predictions}
    for span, given in inference.batches(model, part, guessing=True):
        batch = schema.prepare_modelled(table.filled[span])._replace(covariates=given.covariates)
        for is_hidden in link_fitting.folds(schema):
            places = [place for place in found if is_hidden[place]]
            if not places:
                continue
            holed = schema.hide(batch, is_hidden)
            guess = inference.redraw(model, holed.map(ops.convert_to_tensor))
            rows = links.Rows.of(schema.cells(batch, guess), guess, holed.inputs)
            for place in places:
                own = model.calibration.filling[place]
                found[place].append(_expected(schema, table.scales[place], own, rows, place))
    return {place: np.concatenate(parts) for place, parts in found.items()}


def _expected(
    schema: ColumnSchema, scale: _Scale, own: Sequence[Link], rows: links.Rows, place: int
) -> np.ndarray:
    """Return the chances of a category's levels, or a number's mean, as (rows, outputs)."""
    expected = links.predict(schema, own, rows, place)
    if scale.column.shares:
        return schema.level_chances(place, expected.T)
    quantiles = (scale.column.from_normal(expected[0] + own[0].scale * score) for score in _SCORES)
    return np.mean([scale.apply(each) for each in quantiles], axis=0)


def _skewness(values: np.ndarray) -> float:
    if not len(values) or not np.ptp(values):
        return 0.0
    centred = (values - values.mean()) / np.ptp(values)
    return float(np.mean(centred**3) / np.mean(centred**2) ** 1.5)
