"""The name, kind and transform of each column, for the likelihood that learns a table's noise."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from fondue_tf.data.column_spec import TableColumn
from fondue_tf.data.dataset import Part
from fondue_tf.data.privacy import RARE
from fondue_tf.data.table_spec import TableSpec
from fondue_tf.errors import warn
from fondue_tf.preprocessing import skips
from fondue_tf.preprocessing.base import Linear, check_varies, dense_sample
from fondue_tf.preprocessing.batch import Batch
from fondue_tf.preprocessing.columns import (
    FARTHEST,
    UNBOUNDED,
    WILD,
    Column,
    fit_column,
    interval_means,
    make_normal,
)
from fondue_tf.preprocessing.conditional import ConditionalSchema
from fondue_tf.preprocessing.derived import Derived
from fondue_tf.preprocessing.factors import Factors, count_components, fit_factors
from fondue_tf.preprocessing.layout import TableLayout, widths
from fondue_tf.preprocessing.panel import Panel
from fondue_tf.preprocessing.skips import Skip

_FITTED_ROWS = 20_000
_FACTOR_ROWS = 4_000
_FILLING_FACTORS = 24
_NOISY = 0.3  # A column with a larger share of noise than this is mapped closely to a normal.
_SLOW_WIDTH = 10_000


@dataclass(frozen=True, kw_only=True)
class ColumnSchema(ConditionalSchema):
    """Gives each column the transform that suits its kind.

    In a batch, `inputs` have numbers on the normal scale and categories one-hot, with what is
    missing filled in. `targets` are the ends of each number's interval, as (rows, 2, numbers), or
    (rows, 1, numbers) if there are only points. `mask` is 1 for each cell that was measured.

    Attributes:
        described: The kind and transform of each column that is modelled.
        loadings: The loadings of the factor model that fills in missing inputs.
        noise: That model's noise variances.
        reduced: The layout of the modelled columns, if some were derived.
        has_limits: Whether some cell was only known to lie beyond a limit.
        skipping: The rules by which some answers leave other columns empty.
        panel: How the rows belong together, or None if each stands alone.
    """

    kind = "columns"

    described: tuple[Column, ...]
    loadings: tuple[tuple[float, ...], ...] = ()
    noise: tuple[float, ...] = ()
    derived: Derived | None = None
    reduced: TableLayout | None = None
    has_limits: bool = False
    skipping: tuple[Skip, ...] = ()
    panel: Panel | None = None

    @classmethod
    def fit(cls, part: Part, derived: Derived | None = None) -> Self:
        """Fit the transforms on a sample of the rows, after setting aside the `derived` columns."""
        fields, data = cls._fields(part.once()), part.data
        if (width := data.inputs.shape[1]) > _SLOW_WIDTH:
            warn(
                f"{data.name} has {width:,} columns, so this will be slow. If they are counts, "
                "--genes=2000 keeps the most variable; otherwise choose some with --columns."
            )
        # Fit on a weighted sample without repeats. A repeated row's value would look common, and
        # could then be stored in the model.
        part = part.typical()
        fitted = dense_sample(part, _FITTED_ROWS).read()
        rows = dense_sample(part, _FACTOR_ROWS).read()
        fields["has_limits"] = data.censored is not None
        if derived:
            layout = TableLayout(columns=fields["columns"], levels=fields["levels"])
            data, rows = (
                derived.reduce(layout.table(fitted)),
                derived.reduce(layout.table(rows)).inputs,
            )
            fields |= {
                "derived": derived,
                "spec": _with_rules(fields["spec"], derived),
                "reduced": TableLayout(columns=data.columns, levels=data.levels),
            }
            fitted = data.inputs
        values = np.ascontiguousarray(fitted.T)
        kinds = part.data.kinds
        described = tuple(
            fit_column(column, data.categories.get(name, ()), kinds.get(name))
            for name, column in zip(data.columns or [""] * len(values), values, strict=True)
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
        scores = self._scores(rows)[0] - self.centre
        factors = fit_factors(scores, _FILLING_FACTORS, self.centre)
        loadings, noise = (array.astype(float).round(6).tolist() for array in factors)
        filler: dict[str, Any] = {"loadings": tuple(map(tuple, loadings)), "noise": tuple(noise)}
        return dataclasses.replace(self, components=count_components(scores), **filler)

    @property
    def kinds(self) -> tuple[str, ...]:
        return tuple(column.kind for column in self.described)

    @property
    def output_shape(self) -> tuple[int, ...]:
        return (len(self.owners),)

    @property
    def maskable(self) -> int:  # type: ignore[override]
        return len(self.described)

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
    def named_shares(self) -> dict[int, np.ndarray]:
        """Each category's level shares, with 0 for the unnamed rare levels unless all are rare."""
        shares = {}
        for place in self.slots:
            is_named = np.array(self.modelled.levels[place]) != RARE
            shares[place] = self.described[place].shares * (is_named | ~is_named.any())
        return shares

    def unknown_code(self, name: str) -> float:
        levels = self.categories[name]
        return levels.index(RARE) if RARE in levels else -1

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
        return self.has_limits or any(column.has_intervals for column in self.described)

    @property
    def modelled(self) -> TableLayout:
        return self.reduced or self

    @property
    def width(self) -> int:
        return len(self.derived.columns if self.derived else self.described)

    @functools.cached_property
    def plain_places(self) -> dict[str, int]:
        """For each table column that is modelled unchanged, its position among the modelled."""
        rules = self.derived.shares if self.derived else ()
        plain = set(self.names) - {name for rule in rules for name in rule.sources}
        return {name: place for place, name in enumerate(self.modelled.names) if name in plain}

    def reduce(self, part: Part) -> np.ndarray:
        return self.derived.reduce(self.table(part.read())).inputs if self.derived else part.read()

    def restore(self, values: np.ndarray) -> np.ndarray:
        """Return rows of the modelled columns with the derived ones rebuilt."""
        if not self.derived:
            return values
        whole = self.derived.restore(self.modelled.table(values))
        for place, name in enumerate(whole.columns or ()):
            if name in self.categories and whole.categories[name] != self.categories[name]:
                # A rule lists only the levels that it produces, so recode to the table's levels.
                own = TableColumn(whole.inputs[:, place], whole.categories[name])
                whole.inputs[:, place] = own.coded_as(self.categories[name])
        return whole.inputs

    @property
    def skip_rules(self) -> tuple[dict[str, Any], ...]:
        assert self.spec is not None
        return skips.summary(self.skipping, [self.spec[name] for name in self.spec.inputs])

    def without_skipped(self, values: np.ndarray, may_change: Any = True) -> np.ndarray:
        """Return whole rows in which the skipped cells are empty, if they `may_change`."""
        return skips.blank(self.skipping, values, may_change) if self.skipping else values

    def breaches(self, part: Part) -> dict[str, np.ndarray]:
        found = {}
        if self.derived:
            censored = None if part.data.censored is None else part.data.censored[part.rows]
            sizes = self.derived.breaches(self.table(part.read(), censored))
            found = dict(zip((rule.name for rule in self.derived.rules), sizes.T, strict=True))
        if self.skipping:
            for place, is_broken in skips.broken(self.skipping, part.read()).items():
                name = self.names[place]
                found[name] = np.where(is_broken, np.inf, found.get(name, 0))
        return found

    def prepare(self, values: np.ndarray, censored: np.ndarray | None, hidden: Any) -> Batch:
        if self.derived:
            reduced = self.derived.reduce(self.table(values, censored))
            values, censored = reduced.inputs, reduced.censored
        values = values if hidden is None else np.where(hidden, np.nan, values)
        return self.prepare_modelled(values, censored)

    def prepare_modelled(self, values: np.ndarray, censored: np.ndarray | None = None) -> Batch:
        """Preprocess rows that hold just the modelled columns. See `prepare`."""
        scores, bounds = self._scores(values, censored)
        inputs = self._filler.fill(scores - self.centre) + self.centre
        is_measured = ~np.isnan(values)
        is_measured[:, list(self.slots)] &= values[:, list(self.slots)] >= 0
        targets = np.nan_to_num(bounds[:, : 1 + (self.has_intervals or censored is not None)])
        return Batch(inputs, targets, is_measured).map(lambda array: array.astype(np.float32))

    def cells(self, batch: Batch, guess: np.ndarray) -> np.ndarray:
        """Return a batch's inputs, with a guess in place of each that wasn't measured."""
        return np.where(batch.mask[:, self.owners], batch.inputs, guess)

    def hide(self, batch: Batch, is_hidden: np.ndarray) -> Batch:
        """Return a batch as if some of its columns, or cells, were missing too."""
        mask = batch.mask * ~is_hidden
        scores = np.where(mask[:, self.owners], batch.inputs - self.centre, np.nan)
        inputs = self._filler.fill(scores) + self.centre
        return batch._replace(inputs=inputs.astype(np.float32), mask=mask)

    def undo(self, batch: np.ndarray) -> np.ndarray:
        return self.restore(self.likeliest(batch))

    def likeliest(self, batch: np.ndarray) -> np.ndarray:
        """Return the modelled columns' values for a model's output."""
        values = np.empty((len(batch), len(self.described)))
        for place, (column, start) in enumerate(zip(self.described, self.starts, strict=True)):
            if column.shares:
                values[:, place] = self.level_chances(place, batch[:, start:]).argmax(axis=1)
            else:
                values[:, place] = column.from_normal(batch[:, start])
        return values

    def level_chances(self, place: int, chances: np.ndarray) -> np.ndarray:
        """Share the chances of a category's inputs among its levels that have names."""
        slots = self.slots[place]
        return (
            chances[:, slots - self.starts[place]] * self.named_shares[place] / self.centre[slots]
        )

    def undo_draws(self, batch: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        values = self.likeliest(batch)
        for place, column in enumerate(self.described):
            if not column.shares:
                values[:, place] = column.valid(values[:, place])
            elif (shares := self.named_shares[place][rare := list(column.pooled)]).any():
                rows = np.isin(values[:, place], rare)
                values[rows, place] = rng.choice(rare, rows.sum(), p=shares / shares.sum())
        return self.restore(values)

    def linear(self, batch: Batch) -> Linear:
        return Linear(batch.inputs, self.owners, self.centre)

    def residuals(self, batch: Batch, redrawn: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, errors = batch.inputs.copy(), np.zeros_like(redrawn)
        for place, own in self.slots.items():
            # For a category, √(−2 log p) of the observed level stands in for a z-score.
            inputs, start = np.unique(own), self.starts[place]
            chosen = inputs[values[:, inputs].argmax(axis=1)]
            chances = redrawn[np.arange(len(chosen)), chosen], self.centre[chosen]
            values[:, inputs] = 0
            errors[:, start], values[:, start] = np.sqrt(-2 * np.log(np.clip(chances, 1e-12, 1)))
        slots, lower, upper = self.starts[self.numbers], batch.targets[:, 0], batch.targets[:, -1]
        errors[:, slots] = np.clip(redrawn[:, slots], lower, upper) - redrawn[:, slots]
        values[:, slots] = np.clip(values[:, slots], lower, upper)
        is_missing = batch.mask[:, self.owners] == 0
        errors[is_missing] = values[is_missing] = np.nan
        return errors, values

    def describe(self) -> str:
        return "each column on the scale that suits its kind"

    @functools.cached_property
    def _filler(self) -> Factors:
        return Factors(np.array(self.loadings), np.array(self.noise))

    @functools.cached_property
    def _lines(self) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the standardised numbers and their maps' ends, to map them together."""
        numeric = [self.described[place] for place in self.numbers]
        places = np.flatnonzero([column.transform == "standard" for column in numeric])
        ends = [(*numeric[place].knots, *numeric[place].lower) for place in places]
        return places, np.reshape(ends, (-1, 4)).T

    def _scores(
        self, values: np.ndarray, censored: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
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
        # A limit such as "<0.5" is an interval that is unbounded on one side.
        if censored is not None:
            sides, (lower, upper) = (
                censored[:, self.numbers] * ~np.isnan(numbers),
                bounds.swapaxes(0, 1),
            )
            lower[sides < 0] = np.minimum(-UNBOUNDED, upper[sides < 0])
            upper[sides > 0] = np.maximum(UNBOUNDED, lower[sides > 0])
        means = interval_means(bounds[:, 0], bounds[:, 1])
        scores = np.zeros((len(values), len(self.owners)))
        scores[:, self.starts[self.numbers]] = np.where(np.abs(means) < WILD, means, np.nan)
        for place, slots in self.slots.items():
            is_known = values[:, place] >= 0
            scores[is_known, slots[values[is_known, place].astype(int)]] = 1
            scores[np.ix_(~is_known, slots)] = np.nan
        return scores, bounds


def _with_rules(spec: TableSpec, derived: Derived) -> TableSpec:
    """Give the role `derived` to the columns that can be rebuilt, which new data needn't have."""
    pairs = zip(derived.columns, spec.inputs, strict=True)
    names = [own for name, own in pairs if name in derived.order]
    return spec.with_columns([dataclasses.replace(spec[name], role="derived") for name in names])
