"""Divides rows into training, validation and test parts, and folds, without parting a unit.

A unit is a row, a group of rows such as one patient's, or a stretch of time.
"""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from fondue_tf.data.dataset import Dataset, Part
from fondue_tf.data.names import Names, flag
from fondue_tf.data.sampling import some
from fondue_tf.detection import copies, image_copies, series
from fondue_tf.detection.counts import looks_like_counts
from fondue_tf.detection.groups import codes_of, find_groups
from fondue_tf.detection.ranges import find_ranges
from fondue_tf.errors import ConfigError, DataError
from fondue_tf.records.results import HeldOutBy
from fondue_tf.records.seeds import generator

_HELD_OUT_FRACTION = 0.1
_FOLDS = 5
_MOST_VALIDATION = 1_000  # rows
_MOST_ROWS = 20_000  # in the folds. A few thousand steps would hardly see more.
_MOST_IMAGES = 200_000
_ENOUGH_HELD_OUT = 1_200  # units, after which another fold adds little
_RESERVED = 300  # units, which give the share of 5% to about 1%
_STRETCHES = 20  # of a long memory: two to test on, two to validate on, and four to a fold
_MEMORIES = 10  # in a stretch, so that few of its rows resemble those of the next


class Fold(NamedTuple):
    """Positions in the pool of rows."""

    training: np.ndarray
    validation: np.ndarray


@dataclass(frozen=True, eq=False)
class Splitter:
    """The parts of a dataset. `Splitter.of` makes one.

    Attributes:
        data: The dataset, without the column of groups or times if that was among its inputs.
        rows: The rows in use: those that have values and aren't copies.
        units: The unit of each row of `data`.
        in_order: Whether the units are long stretches, whose neighbours are held out with them.
        times: The time of each row of `data`, if the units are stretches of time.
    """

    data: Dataset
    seed: int
    rows: np.ndarray
    units: np.ndarray
    held_out_by: HeldOutBy
    in_order: bool = False
    times: np.ndarray | None = None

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
        rows = data.with_values().rows
        count, columns = len(rows), _Columns(data)
        no_groups = isinstance(groups, str) and groups == "none"
        groups, no_time, time = None if no_groups else groups, time == "none", _unless_none(time)
        if groups is not None and time:
            raise ConfigError("`groups` and `time` each say what to hold out. Give one of them.")
        is_given = groups is not None or bool(time)
        detect = count > 1 and _may_have_structure(data)
        if data.is_image and not no_groups:
            rows = image_copies.without_copies(Part(data, rows))
        elif detect and not no_groups:
            rows = copies.without_copies(data.inputs, rows)
            if groups is None and not time:
                groups = find_groups(data.inputs, rows, columns.possible_ids())
            if groups is None and not time:
                rows = copies.without_near_copies(data.inputs, rows)
        kind, column, units, in_order = "rows", None, np.arange(len(data)), False
        times = None
        if groups is not None:
            column = columns.find(groups, "groups") if isinstance(groups, str) else None
            kind, units = "groups", _group_codes(columns.values(column) if column else groups, data)
        elif time or (detect and not no_time):
            column, times, span = _timeline(columns, rows, time, detect)
            if times is not None:
                kind, (units, in_order) = "time", _stretches(times, rows, span)
        n_units = len(rows) if kind == "rows" else len(np.unique(units[rows]))
        _check_enough(data, kind, n_units)
        by = HeldOutBy(kind, column, n_units, count - len(rows))
        found = cls(data, seed, rows, units, by, in_order, times)
        return found.of_inputs(_without(_with_role(data, by, is_given), column))

    def of_inputs(self, data: Dataset) -> Self:
        """Return the same parts of the same rows, as a model with other inputs reads them."""
        ranged = dataclasses.replace(data, ranges=find_ranges(data, self.times))
        return dataclasses.replace(self, data=ranged)

    def split(self) -> tuple[Part, Part]:
        """Return the training part, and the source's test split or else a tenth of the units."""
        if self.data.test:
            return Part(self.data, self.rows), self.data.test.with_values()
        order = self._ordered(self.rows, "held out")
        count = max(1, math.floor(len(order) * _HELD_OUT_FRACTION))
        return self._part(self.rows, order[count:]), self._part(self.rows, order[:count])

    @property
    def reserves_test(self) -> bool:
        """Whether the held-out part chooses nothing, since it is the source's or is large."""
        return bool(self.data.test) or self.held_out_by.units * _HELD_OUT_FRACTION >= _RESERVED

    def split_validation(self) -> tuple[Part, Part]:
        """Divide the training part into rows to train on, and a ninth on which to stop."""
        rows = self.split()[0].rows
        order = self._ordered(rows, "validation")
        count = min(max(len(order) // 9, 1), _MOST_VALIDATION)
        stopping = self._part(rows, order[:count]).sample(_MOST_VALIDATION, self.seed)
        return self._part(rows, order[count:] if len(order) > 1 else order), stopping

    def folds(self) -> tuple[Part, list[Fold]]:
        """Return a pool of rows, and up to five folds of it.

        The first fold never trains on the validation and test rows, so that `train` can go on from
        its model.
        """
        rest, stopping = self.split_validation()
        rest = rest.sample(_MOST_IMAGES if self.data.is_image else _MOST_ROWS, self.seed)
        others = self._ordered(rest.rows, "folds")
        if self.reserves_test:
            taken, others = np.split(others, [len(np.unique(self.units[stopping.rows]))])
            more = self._part(rest.rows, taken)
        else:
            most = len(stopping.rows) if self.held_out_by.kind == "rows" else _MOST_VALIDATION
            more = self.split()[1].sample(most, self.seed)
        first = np.union1d(stopping.rows, more.rows)
        pool = np.union1d(first, rest.rows)
        parts = [np.unique(self.units[first]), *np.array_split(others, _FOLDS - 1)]
        parts = parts[: math.ceil(_ENOUGH_HELD_OUT / len(parts[0]))]
        masks = (np.isin(self.units[pool], part) for part in parts if len(part))
        return Part(self.data, pool), [Fold(np.flatnonzero(~m), np.flatnonzero(m)) for m in masks]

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


class _Columns:
    """Every column of a source by name, whether it is an input or not."""

    def __init__(self, data: Dataset) -> None:
        self.data, self.places = data, {name: n for n, name in enumerate(data.columns or ())}
        told = data.covariates
        self.told = dict(zip(told.columns or (), told.inputs.T, strict=True)) if told else {}
        aside = ({data.id_column: data.ids} if data.id_column else {}) | dict(data.aside)
        self.aside = {name: values for name, values in aside.items() if name not in self.told}

    def find(self, name: str, option: str) -> str:
        """Return a column's own spelling of its name."""
        return Names([*self.aside, *self.told, *self.places]).find(name, f"--{option} names")

    def values(self, name: str) -> np.ndarray:
        """Return a column's values, with the text of a category."""
        if name not in self.places:
            return np.asarray((self.aside | self.told)[name])
        values = np.asarray(self.data.inputs[:, self.places[name]])
        if levels := self.data.categories.get(name):
            return np.array([*levels, ""], object)[np.nan_to_num(values, nan=-1).astype(int)]
        return values

    def possible_ids(self) -> dict[str, np.ndarray]:
        """Return the columns that were set aside, and the inputs of text or whole numbers."""
        inputs = self.data.inputs
        sample = inputs[some(len(inputs), 200)]
        is_whole = ~(sample % 1 > 0).any(axis=0)
        whole = {name: inputs[:, place] for name, place in self.places.items() if is_whole[place]}
        found = self.aside | (whole if inputs.shape[1] > 2 else {})
        return {name: values for name, values in found.items() if not series.is_named_as_time(name)}

    def sort_keys(self) -> list[np.ndarray]:
        """Return the columns by which the rows could have been sorted, other than times."""
        inputs = self.data.inputs
        names = self.data.columns or map(str, range(inputs.shape[1]))
        keys = self.aside | self.told | dict(zip(names, inputs.T[:500], strict=False))
        labels = [] if self.data.labels is None or self.data.labels.ndim > 1 else [self.data.labels]
        return labels + [key for name, key in keys.items() if not series.is_named_as_time(name)]


def _unless_none(option: str | None) -> str | None:
    return None if option == "none" else option


def _may_have_structure(data: Dataset) -> bool:
    """Tell whether to look for groups and time: in a plain table that has no test split."""
    if data.is_image or data.test or data.is_counts or not isinstance(data.inputs, np.ndarray):
        return False
    return data.inputs.shape[1] > 1 and not looks_like_counts(data.inputs)


def _group_codes(values: Any, data: Dataset) -> np.ndarray:
    values = np.asarray(values)
    if data.positions is not None and values.ndim == 1 and len(values) > len(data):
        values = values[data.positions]
    if values.shape != (len(data),):
        raise ConfigError(
            f"`groups` must name a column, or have one value for each of the {len(data):,} rows; "
            f"got shape {values.shape}."
        )
    return codes_of(values)


def _timeline(
    columns: _Columns, rows: np.ndarray, time: str | None, detect: bool
) -> tuple[str | None, np.ndarray | None, int | None]:
    """Return the column of times, each row's time, and over how many rows a resemblance lasts."""
    inputs, positions = columns.data.inputs, np.arange(len(columns.data))

    def span(times: np.ndarray) -> int | None:
        return series.memory(inputs, rows[np.argsort(times[rows], kind="stable")])

    if time:
        name = None if time == "rows" else columns.find(time, "time")
        times = series.as_times(columns.values(name)) if name else positions
        if times is None:
            raise DataError(
                f"--time names {name!r}, which holds neither numbers nor dates. Write them as in "
                "2024-01-31 09:30, or sort the rows and pass --time=rows."
            )
        return name, times, span(times) if detect else None
    for name, values in columns.aside.items():
        if values.dtype.kind in "iuf" and not series.is_named_as_time(name):
            continue
        times = series.as_times(values)
        if times is not None and len(np.unique(times)) >= _STRETCHES and (found := span(times)):
            return name, times, found
    found = series.memory(inputs, rows, columns.sort_keys())
    if not found:
        return None, None, None
    # A clock among the inputs would be out of range in every later row.
    for name in filter(series.is_named_as_time, columns.places):
        steps = np.diff(inputs[rows, columns.places[name]])
        if name not in columns.data.categories and (steps >= 0).all() and np.mean(steps > 0) > 0.5:
            return name, columns.values(name), found
    return None, positions, found


def _stretches(times: np.ndarray, rows: np.ndarray, span: int | None) -> tuple[np.ndarray, bool]:
    """Cut time into stretches of equally many rows, and tell whether they are few and long."""
    count = max(len(rows) // (_MEMORIES * span) if span else 0, _STRETCHES)
    earlier = np.searchsorted(np.sort(times[rows]), times)  # Rows of one time stay together.
    return np.minimum(earlier * count // len(rows), count - 1), count == _STRETCHES


def _check_enough(data: Dataset, kind: str, units: int) -> None:
    if kind != "rows" and units < 3:
        raise DataError(
            f"{data.name} has {units} of the 3 {'groups' if kind == 'groups' else 'times'} that it "
            f"takes to train, validate and test. Name another column with --{kind}, or pass "
            f"--{kind}=none."
        )
    if units < 2 and not data.test:
        raise DataError(
            f"{data.name} has {'one row' if units else 'no row'} with values, so none can be held "
            "out. Give more rows."
        )


def _with_role(data: Dataset, by: HeldOutBy, is_given: bool) -> Dataset:
    """Note in the data's spec which column gives the groups or the times."""
    spec = data.spec
    if not (spec and by.column and by.column in spec) or by.column in spec.covariates:
        return data
    if is_given:
        reason, undo = f"--{by.kind} names it.", None
    elif by.kind == "groups":
        reason = "Rows that share one of its values are alike, so they are held out together."
        undo = flag("groups", "none")
    else:
        reason = "Rows that are near in its order are alike, so stretches of it are held out."
        undo = flag("time", "none")
    column = spec[by.column].set_aside("group" if by.kind == "groups" else "time", reason, undo)
    return dataclasses.replace(data, spec=spec.with_columns([column]))


def _without(data: Dataset, column: str | None) -> Dataset:
    """Return the data without one of its inputs, since a new group or time has a new value."""
    if not data.columns or column not in data.columns:
        return data
    place = data.columns.index(column)
    return dataclasses.replace(
        data,
        inputs=np.delete(data.inputs, place, axis=1),
        censored=None if data.censored is None else np.delete(data.censored, place, axis=1),
        columns=tuple(name for name in data.columns if name != column),
        categories={name: each for name, each in data.categories.items() if name != column},
        test=data.test and _without(data.test, column),
    )
