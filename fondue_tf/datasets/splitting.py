"""Divides rows into training, validation and test parts, and folds, without parting a unit.

A unit is a row with its copies, a group of rows such as one patient's, or a stretch of time.
"""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from fondue_tf.data.dataset import Dataset, Part
from fondue_tf.data.sampling import thinned, whole_counts
from fondue_tf.detection.ranges import find_ranges
from fondue_tf.detection.units import Role, find_units
from fondue_tf.errors import DataError
from fondue_tf.records.results import HeldOutBy
from fondue_tf.records.seeds import generator

_HELD_OUT_FRACTION = 0.1
_FOLDS = 5
_MOST_VALIDATION = 1_000  # The most rows in the validation part.
_MOST_ROWS = 20_000  # The most rows in the folds. A few thousand steps would hardly see more.
_MOST_IMAGES = 200_000
_ENOUGH_HELD_OUT = 1_200  # Once this many units have been held out, another fold adds little.
# The fewest units in a test part that is reserved for reporting. With 300, a share of 5% has a
# standard error of about 1%.
_RESERVED = 300
_FEWEST_UNITS = 3
# Weighted rows are resampled to this many, enough to follow the weights closely.
_WEIGHTED_ROWS = 10_000
_MOST_REPEATS = 3  # Resampling makes a small table at most this many times as long.


class Fold(NamedTuple):
    """Positions in the pool of rows."""

    training: np.ndarray
    validation: np.ndarray


class Draws(NamedTuple):
    """The rows that parts are drawn from, ascending and with repeats, and each one's original."""

    rows: np.ndarray
    originals: np.ndarray


@dataclass(frozen=True, eq=False)
class Splitter:
    """The parts of a dataset. `Splitter.of` makes one.

    Attributes:
        data: The dataset, without the column of groups or times if that was among its inputs.
        rows: The rows that count as evidence: those that have values and aren't copies.
        units: The unit of each row of `data`.
        in_order: Whether units are held out in time order, the latest first, and not at random.
        times: The time of each row of `data`, if the units are stretches of time.
        draws: The rows of which parts are made, if there are copies or weights.
    """

    data: Dataset
    seed: int
    rows: np.ndarray
    units: np.ndarray
    held_out_by: HeldOutBy
    in_order: bool = False
    times: np.ndarray | None = None
    draws: Draws | None = None

    @classmethod
    def of(cls, data: Dataset, seed: int, groups: Any = None, time: str | None = None) -> Self:
        """Find the units of a dataset.

        Args:
            data: The rows to divide.
            seed: Chooses the parts. The units don't depend on it.
            groups: A column's name, or a value for each row. `none` looks for neither groups nor
                copies.
            time: A column's name, `rows` for their order, or `none` to look for no order.
        """
        found = find_units(data, groups, time)
        _check_enough(data, found.held_out_by)
        splitter = cls(
            data,
            seed,
            found.rows,
            found.units,
            found.held_out_by,
            found.in_order,
            found.times,
            _draws(data, found.originals),
        )
        return splitter.of_inputs(_set_aside(data, found.roles))

    def of_inputs(self, data: Dataset) -> Self:
        """Return the same split for `data`, which has the same rows but other input columns."""
        ranged = dataclasses.replace(data, ranges=find_ranges(data, self.times))
        return dataclasses.replace(self, data=ranged)

    def drawn(self, rows: np.ndarray) -> Part:
        """Return some of `rows` with their copies, each as often as its weight says."""
        if self.draws is None:
            return Part(self.data, rows)
        return Part(self.data, self.draws.rows[np.isin(self.draws.originals, rows)])

    @property
    def evidence(self) -> np.ndarray:
        """The distinct rows on which factors are counted, subsampled to follow any weights."""
        if self.data.weights is None:
            return self.rows
        return self.rows[thinned(self.data.weights[self.rows])]

    def split(self) -> tuple[Part, Part]:
        """Return the training part, and the source's test split or else a tenth of the units."""
        training, test = self._split()
        held_out = self.data.test.with_values() if self.data.test else self.drawn(test.rows)
        return self.drawn(training.rows), held_out

    @property
    def reserves_test(self) -> bool:
        """Whether the test part is kept out of model selection.

        It is if the source has its own test split, or if a tenth of the units is large enough.
        """
        return bool(self.data.test) or self.held_out_by.units * _HELD_OUT_FRACTION >= _RESERVED

    def split_validation(self) -> tuple[Part, Part]:
        """Split the training part into rows to train on, and a ninth for early stopping."""
        rest, stopping = self._split_validation()
        return self.drawn(rest.rows), self.drawn(stopping.rows)

    def folds(self) -> tuple[Part, list[Fold]]:
        """Return a pool of rows, and up to five folds of it.

        The first fold never trains on the validation and test rows, so that `train` can go on from
        its model.
        """
        rest, stopping = self._split_validation()
        rest = rest.sample(_MOST_IMAGES if self.data.is_image else _MOST_ROWS, self.seed)
        others = self._ordered(rest.rows, "folds")
        if self.reserves_test:
            taken, others = np.split(others, [len(np.unique(self.units[stopping.rows]))])
            more = self._part(rest.rows, taken)
        else:
            most = len(stopping.rows) if self.held_out_by.kind == "rows" else _MOST_VALIDATION
            more = self._split()[1].sample(most, self.seed)
        first = np.union1d(stopping.rows, more.rows)
        pool = self.drawn(np.union1d(first, rest.rows))
        parts = [np.unique(self.units[first]), *np.array_split(others, _FOLDS - 1)]
        parts = parts[: math.ceil(_ENOUGH_HELD_OUT / len(parts[0]))]
        masks = (np.isin(self.units[pool.rows], part) for part in parts if len(part))
        return pool, [Fold(np.flatnonzero(~m), np.flatnonzero(m)) for m in masks]

    def _split(self) -> tuple[Part, Part]:
        if self.data.test:
            return Part(self.data, self.rows), Part(self.data, self.rows[:0])
        order = self._ordered(self.rows, "held out")
        count = max(1, math.floor(len(order) * _HELD_OUT_FRACTION))
        return self._part(self.rows, order[count:]), self._part(self.rows, order[:count])

    def _split_validation(self) -> tuple[Part, Part]:
        rows = self._split()[0].rows
        order = self._ordered(rows, "validation")
        count = min(max(len(order) // 9, 1), _MOST_VALIDATION)
        stopping = self._part(rows, order[:count]).sample(_MOST_VALIDATION, self.seed)
        return self._part(rows, order[count:] if len(order) > 1 else order), stopping

    def _ordered(self, rows: np.ndarray, purpose: str) -> np.ndarray:
        """Return the units of some rows, in the order in which they are held out."""
        units = np.flatnonzero(np.bincount(self.units[rows]))
        return units[::-1] if self.in_order else generator(self.seed, purpose).permutation(units)

    def _part(self, rows: np.ndarray, units: np.ndarray) -> Part:
        return Part(self.data, rows[np.isin(self.units[rows], units, kind="table")])


def standard_error(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Return the standard error of the mean over the last axis, where only units are independent.

    This is the cluster-robust estimate, which is the usual one if each row is its own unit. It is
    infinite for a single unit.

    >>> float(standard_error(np.array([1.0, 1.0, 3.0, 3.0]), np.array([0, 0, 1, 1])))
    1.0
    """
    order = np.argsort(units, kind="stable")
    starts = np.unique(units[order], return_index=True)[1]
    if len(starts) < 2:
        return np.full(values.shape[:-1], np.inf)
    centred = values - values.mean(axis=-1, keepdims=True, dtype=float)
    squares = np.square(np.add.reduceat(centred[..., order], starts, axis=-1)).sum(axis=-1)
    return np.sqrt(squares * len(starts) / (len(starts) - 1)) / len(units)


def _draws(data: Dataset, originals: np.ndarray) -> Draws | None:
    """Return the rows that parts are made of, or None if they are just the rows in use.

    Weights are applied here, by repeating each row in proportion to its weight. Everything that
    reads a part is then weighted, and a row's repeats always stay in the same unit.
    """
    rows = np.flatnonzero(originals >= 0)
    if data.weights is not None:
        weights = data.weights[rows]
        size = np.clip(_WEIGHTED_ROWS, len(rows), _MOST_REPEATS * len(rows))
        rows = rows.repeat(whole_counts(weights / weights.sum() * size))
    elif (originals[rows] == rows).all():
        return None
    return Draws(rows, originals[rows])


def _check_enough(data: Dataset, by: HeldOutBy) -> None:
    if by.kind != "rows" and by.units < _FEWEST_UNITS:
        what = "groups" if by.kind == "groups" else "times"
        raise DataError(
            f"{data.name} has {by.units} of the {_FEWEST_UNITS} {what} that it takes to train, "
            f"validate and test. Name another column with --{by.kind}, or pass --{by.kind}=none."
        )
    if by.units < 2 and not data.test:
        raise DataError(
            f"{data.name} has {'one row' if by.units else 'no row'} with values, so none can be "
            "held out. Give more rows."
        )


def _set_aside(data: Dataset, roles: Mapping[str, Role]) -> Dataset:
    """Take ids and times out of the inputs, since a new group or time has a new value."""
    if not roles:
        return data
    spec = data.spec
    if spec is not None:
        known = [name for name in roles if name in spec and name not in spec.covariates]
        spec = spec.with_columns([spec[name].set_aside(*roles[name]) for name in known])
    places = [place for place, name in enumerate(data.columns or ()) if name in roles]
    if not places:
        return dataclasses.replace(data, spec=spec)
    return dataclasses.replace(
        data,
        inputs=np.delete(data.inputs, places, axis=1),
        censored=None if data.censored is None else np.delete(data.censored, places, axis=1),
        columns=tuple(name for name in data.columns or () if name not in roles),
        categories={name: each for name, each in data.categories.items() if name not in roles},
        aside={
            **data.aside,
            **{name: data.cells_of(name) for name in roles if name in (data.columns or ())},
        },
        spec=spec,
        test=data.test and _set_aside(data.test, roles),
    )
