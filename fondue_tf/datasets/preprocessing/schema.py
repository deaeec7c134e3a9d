"""The name, kind and transform of each column, for the likelihoods that learn a table's noise."""

import collections
import dataclasses
import functools
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from fondue_tf.datasets.counts import are_counts
from fondue_tf.datasets.dataset import Dataset, Part
from fondue_tf.datasets.options import TrainedOn
from fondue_tf.datasets.preprocessing.base import check_varies
from fondue_tf.datasets.preprocessing.batch import Batch
from fondue_tf.datasets.preprocessing.columns import (
    FARTHEST,
    Column,
    fit_column,
    interval_means,
    make_normal,
)
from fondue_tf.datasets.preprocessing.factors import Factors, fit_factors
from fondue_tf.datasets.preprocessing.layout import TableLayout, layout_of, widths
from fondue_tf.datasets.preprocessing.tables import Covariates
from fondue_tf.errors import ConfigError, DataError, listing, warn

_FITTED_ROWS = 20_000
_SAMPLE_VALUES = 2**24
_FACTOR_ROWS = 4_000
_FILLING_FACTORS = 24
_NOISY = 0.3  # of a column's variance
_SLOW_WIDTH = 10_000
_WILD = 5.0  # The encoder is not shown a cell beyond this many deviations.


def dense_sample(part: Part, most: int) -> Part:
    """Return at most `most` rows, and fewer of a table so wide that they would fill the memory."""
    return part.sample(min(most, max(_SAMPLE_VALUES // part.data.input_shape[0], 200)), 0)


@dataclass(frozen=True, kw_only=True)
class Schema(TableLayout):
    """Turns the rows of a table into a `Batch`.

    Attributes:
        covariates: The preprocessing of the columns that the model is told, or None.
    """

    covariates: Covariates | None = None

    @property
    def kinds(self) -> tuple[str, ...]:
        """The kind of each column."""
        raise NotImplementedError

    def prepare(self, values: np.ndarray) -> Batch:
        """Preprocess the values of some rows, without their covariates."""
        raise NotImplementedError

    def apply(self, batch: np.ndarray) -> np.ndarray:
        return self.prepare(batch).inputs

    def batch(self, part: Part, hidden: np.ndarray | None = None) -> Batch:
        """Read and preprocess some rows. The `hidden` cells are treated as missing."""
        values, told = np.asarray(part.data.inputs[part.rows]), part.data.covariates
        batch = self.prepare(values if hidden is None else np.where(hidden, np.nan, values))
        if self.covariates is None or told is None:
            return batch
        return batch._replace(covariates=self.covariates.apply(told.inputs[part.rows]))

    def align(self, data: Dataset) -> Dataset:
        if not (self.covariates and data.columns):  # An array is read at the average covariates.
            return dataclasses.replace(super().align(data), covariates=None)
        told = self.covariates.align(data.covariates or data)
        return dataclasses.replace(super().align(data), covariates=told)

    def _trained_on(self) -> TrainedOn:
        trained, told = super()._trained_on(), self.covariates
        if told is None:
            return trained
        return trained._replace(covariates=told.names, categories=self.categories | told.categories)

    @staticmethod
    def _fields(part: Part) -> dict[str, Any]:
        if part.data.is_image:
            raise ConfigError(
                "That `likelihood` is for tables, and the data is images. Leave it out, or add "
                "`series` if the axes are times and sensors."
            )
        told = part.data.covariates
        fitted = told and Covariates.fit(Part(told, part.rows), standardise=True)
        return layout_of(part.data) | {"covariates": fitted}


@dataclass(frozen=True, kw_only=True)
class ColumnSchema(Schema):
    """Gives each column the transform that suits its kind.

    In a batch, `inputs` have numbers on the normal scale and categories one-hot, with what is
    missing filled in. `targets` are the ends of each number's interval, as (rows, 2, numbers), or
    (rows, 1, numbers) if there are only points. `mask` is 1 for each cell that was measured.

    Attributes:
        described: Each column's kind and transform.
        loadings: Those of the linear model that fills the inputs.
        noise: Its variances.
    """

    kind = "columns"
    unseen_code = -1.0

    described: tuple[Column, ...]
    loadings: tuple[tuple[float, ...], ...] = ()
    noise: tuple[float, ...] = ()

    @classmethod
    def fit(cls, part: Part) -> Self:
        """Fit the transforms on a sample of the rows."""
        fields, data = cls._fields(part), part.data
        if (width := data.inputs.shape[1]) > _SLOW_WIDTH:
            warn(
                f"{data.name} has {width:,} columns, so this will be slow. If they are counts, "
                "--genes=2000 keeps the most variable; otherwise choose some with --columns."
            )
        values = np.ascontiguousarray(dense_sample(part, _FITTED_ROWS).read().T)
        names, rows = data.columns or [""] * len(values), dense_sample(part, _FACTOR_ROWS).read()
        described = tuple(
            fit_column(column, data.categories.get(name, ()), data.kinds.get(name))
            for name, column in zip(names, values, strict=True)
        )
        check_varies(any(len(column.knots or column.shares) > 1 for column in described), part)
        first = cls(described=described, **fields)._with_filler(rows)
        described = tuple(
            make_normal(column, own) if first.noise[start] > _NOISY else column
            for column, own, start in zip(described, values, first.starts, strict=True)
        )
        is_same = described == first.described
        return first if is_same else cls(described=described, **fields)._with_filler(rows)

    def _with_filler(self, rows: np.ndarray) -> Self:
        factors = fit_factors(self._scores(rows)[0] - self.centre, _FILLING_FACTORS, self.centre)
        loadings, noise = (array.astype(float).round(6).tolist() for array in factors)
        return dataclasses.replace(self, loadings=tuple(map(tuple, loadings)), noise=tuple(noise))

    @property
    def kinds(self) -> tuple[str, ...]:
        return tuple(column.kind for column in self.described)

    @property
    def output_shape(self) -> tuple[int, ...]:
        return (len(self.owners),)

    @functools.cached_property
    def owners(self) -> np.ndarray:
        """The column that each input belongs to."""
        return np.repeat(np.arange(len(self.described)), widths([c.shares for c in self.described]))

    @functools.cached_property
    def starts(self) -> np.ndarray:
        """The first input of each column."""
        return np.searchsorted(self.owners, np.arange(len(self.described)))

    @functools.cached_property
    def numbers(self) -> np.ndarray:
        """The positions of the columns that aren't categories."""
        return np.flatnonzero([not column.shares for column in self.described])

    @functools.cached_property
    def slots(self) -> dict[int, np.ndarray]:
        """For each column that is a category, the input of each level. Rare levels share one."""
        slots = {}
        for place, column in enumerate(self.described):
            if column.shares:
                slots[place] = self.starts[place] + np.arange(len(column.shares))
                slots[place][list(column.pooled)] = self.starts[place] + min(column.pooled or [0])
        return slots

    @functools.cached_property
    def centre(self) -> np.ndarray:
        """The mean of each input: a level's share, or 0 for a number."""
        centre = np.zeros(len(self.owners))
        for place, slots in self.slots.items():
            np.add.at(centre, slots, self.described[place].shares)
        return centre

    @functools.cached_property
    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and deviation of each column in its own units, or NaN if it has none."""
        scores, moments = ndtri(np.linspace(0, 1, 402)[1:-1]), np.full((2, len(self.kinds)), np.nan)
        for place in self.numbers:
            values = self.described[place].from_normal(scores)
            unit = np.abs(values).max() or 1.0
            moments[:, place] = (
                unit * np.mean(values / unit),
                unit * np.std(values / unit) or np.nan,
            )
        return moments[0], moments[1]

    @functools.cached_property
    def has_intervals(self) -> bool:
        """Whether some value of some column stands for an interval."""
        return any(column.has_intervals for column in self.described)

    def prepare(self, values: np.ndarray) -> Batch:
        scores, bounds = self._scores(values)
        inputs = self._filler.fill(scores - self.centre) + self.centre
        is_measured = ~np.isnan(values)
        is_measured[:, list(self.slots)] &= values[:, list(self.slots)] >= 0
        targets = np.nan_to_num(bounds[:, : 1 + self.has_intervals])
        return Batch(inputs, targets, is_measured).map(lambda array: array.astype(np.float32))

    def undo(self, batch: np.ndarray) -> np.ndarray:
        values = np.empty((len(batch), len(self.described)))
        for place, (column, start) in enumerate(zip(self.described, self.starts, strict=True)):
            if column.shares:
                slots = self.slots[place]
                chances = batch[:, slots] * column.shares / self.centre[slots]
                values[:, place] = chances.argmax(axis=1)
            else:
                values[:, place] = column.from_normal(batch[:, start])
        return values

    def describe(self) -> str:
        groups = collections.defaultdict(list)
        for name, kind in zip(self.names, self.kinds, strict=True):
            groups[kind].append(repr(name))
        if len(groups) == 1:
            return f"every column is {'a ' * ('category' in groups)}{self.kinds[0]}"
        return "; ".join(f"{kind}: {listing(names, 8)}" for kind, names in groups.items())

    @functools.cached_property
    def _filler(self) -> Factors:
        return Factors(np.array(self.loadings), np.array(self.noise))

    @functools.cached_property
    def _lines(self) -> tuple[np.ndarray, np.ndarray]:
        """The numbers that are only standardised, and the ends of their maps, to do all at once."""
        numeric = [self.described[place] for place in self.numbers]
        places = np.flatnonzero([column.transform == "standard" for column in numeric])
        ends = [(*numeric[place].knots, *numeric[place].lower) for place in places]
        return places, np.reshape(ends, (-1, 4)).T

    def _scores(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the inputs with NaN for what the encoder isn't shown, and the numbers' bounds."""
        numbers = values[:, self.numbers].astype(float, copy=False)
        bounds = np.empty((len(values), 2, len(self.numbers)))
        plain, (least, most, low, high) = self._lines
        with np.errstate(over="ignore"):
            points = low + (numbers[:, plain] - least) * ((high - low) / (most - least))
        bounds[:, :, plain] = np.clip(points, -FARTHEST, FARTHEST)[:, None]
        for n in np.delete(np.arange(len(self.numbers)), plain):
            column = self.described[self.numbers[n]]
            bounds[:, 0, n], bounds[:, 1, n] = column.to_normal(numbers[:, n])
        means = interval_means(bounds[:, 0], bounds[:, 1])
        scores = np.zeros((len(values), len(self.owners)))
        scores[:, self.starts[self.numbers]] = np.where(np.abs(means) < _WILD, means, np.nan)
        for place, slots in self.slots.items():
            is_known = values[:, place] >= 0
            scores[is_known, slots[values[is_known, place].astype(int)]] = 1
            scores[np.ix_(~is_known, slots)] = np.nan
        return scores, bounds


@dataclass(frozen=True, kw_only=True)
class CountSchema(Schema):
    """Leaves counts as they are, and refuses anything else.

    Attributes:
        width: The number of columns.
        totals: Evenly spaced quantiles of a row's total.
    """

    kind = "counts"

    width: int
    totals: tuple[float, ...]

    @classmethod
    def fit(cls, part: Part) -> Self:
        """Measure the totals of a sample of the rows."""
        fields, values = cls._fields(part), dense_sample(part, _FACTOR_ROWS).read()
        if part.data.categories:
            name = next(iter(part.data.categories))
            raise DataError(f"{name!r} is text, not counts. Give it to --covariates or --exclude.")
        _check_counts(values)
        check_varies(bool(np.ptp(values, axis=0).any()), part)
        totals = np.quantile(values.sum(axis=1, dtype=float), np.linspace(0, 1, 101))
        return cls(width=values.shape[1], totals=tuple(totals.tolist()), **fields)

    @property
    def kinds(self) -> tuple[str, ...]:
        return ("count",) * self.width

    @property
    def output_shape(self) -> tuple[int, ...]:
        return (self.width,)

    def prepare(self, values: np.ndarray) -> Batch:
        _check_counts(values)
        return Batch(values.astype(np.float32, copy=False))

    def undo(self, batch: np.ndarray) -> np.ndarray:
        return batch

    def describe(self) -> str:
        return f"counts, with a median total of {np.median(self.totals):,.0f} in a row"


def _check_counts(values: np.ndarray) -> None:
    if not are_counts(values):
        raise DataError(
            "A model of counts needs whole numbers of at least 0, with none missing. Give raw "
            "counts, with --layer if they aren't in X, or train with --likelihood=columns."
        )
