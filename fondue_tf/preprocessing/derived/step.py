"""The reversible step that takes a table to the columns which are modelled."""

import dataclasses
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fondue_tf.data.counts import looks_like_counts
from fondue_tf.data.dataset import Dataset, Part, check_datum_shape
from fondue_tf.data.sampling import some
from fondue_tf.data.strings import normalize
from fondue_tf.detection.derived.finding import find_rules
from fondue_tf.errors import DataError
from fondue_tf.preprocessing.derived.base import FEWEST_ROWS, Columns, Rule, Valid, Values
from fondue_tf.preprocessing.derived.formulas import Formula
from fondue_tf.preprocessing.derived.lookups import Curve, Lookup
from fondue_tf.preprocessing.derived.wholes import OneHot, Shares
from fondue_tf.records.base import Record

_MOST_ROWS = 3_000
_MOST_CELLS = 600_000
_MOST_COLUMNS = 1_200  # Of more, those at either end are searched, where totals are put.


@dataclass(frozen=True)
class Derived(Record):
    """The rules by which some columns of a table follow from others. It is false if there are none.

    >>> from fondue_tf import load_data
    >>> items = np.random.default_rng(0).normal(size=(100, 4))
    >>> data = load_data(np.column_stack([items[:, :3].sum(axis=1), items]))
    >>> derived = Derived.fit(data.whole())
    >>> derived.summary()
    [{'name': 'x0', 'rule': 'the sum of x1, x2, x3', 'from': ['x1', 'x2', 'x3']}]
    >>> np.allclose(derived.restore(derived.reduce(data)).inputs, data.inputs)
    True

    Attributes:
        columns: The names of all the table's columns. A bare array's are `x0`, `x1` and so on.
        order: The names of the rules after the `one_hots`, as they reduce the table.
    """

    columns: tuple[str, ...] = ()
    order: tuple[str, ...] = ()
    one_hots: tuple[OneHot, ...] = ()
    formulas: tuple[Formula, ...] = ()
    lookups: tuple[Lookup, ...] = ()
    curves: tuple[Curve, ...] = ()
    shares: tuple[Shares, ...] = ()

    @classmethod
    def fit(cls, part: Part, include: Collection[str] = ()) -> Self:
        """Find the rules in a sample of the rows. The columns in `include` stay as they are."""
        data, width = part.data, part.data.inputs.shape[1]
        is_table = isinstance(data.inputs, np.ndarray) and not (data.is_image or data.is_counts)
        if not is_table or len(part.rows) < FEWEST_ROWS or looks_like_counts(data.inputs):
            return cls()
        names = data.columns or tuple(f"x{place}" for place in range(width))
        places = np.arange(width)
        places = places[np.minimum(places, places[::-1]) < _MOST_COLUMNS // 2]
        rows = part.rows[some(len(part.rows), min(_MOST_ROWS, _MOST_CELLS // len(places)))]
        sample = np.array(data.inputs[np.ix_(rows, places)].T, float, order="C")
        if data.censored is not None:  # A limit is no value.
            sample[data.censored[np.ix_(rows, places)].T != 0] = np.nan
        columns = {
            names[place]: Values(values, data.categories.get(names[place], ()))
            for place, values in zip(places, sample, strict=True)
        }
        keys = {normalize(str(name), as_name=True) for name in include}
        with np.errstate(all="ignore"):  # Squares may overflow, and then no rule is found.
            rules = find_rules(columns, {n for n in names if normalize(n, as_name=True) in keys})
        kinds: Any = (OneHot, Formula, Lookup, Curve, Shares)
        by_kind: Any = (tuple(rule for rule in rules if type(rule) is kind) for kind in kinds)
        order = tuple(rule.name for rule in rules if not isinstance(rule, OneHot))
        return cls(names, order, *by_kind) if rules else cls()

    def __bool__(self) -> bool:
        return bool(self.columns)

    @property
    def rules(self) -> list[Rule]:
        """Every rule, in the order in which they reduce the table."""
        others = (*self.formulas, *self.lookups, *self.curves, *self.shares)
        return [*self.one_hots, *sorted(others, key=lambda rule: self.order.index(rule.name))]

    @property
    def optional(self) -> tuple[str, ...]:
        """The columns that new data needn't have, since they can be rebuilt."""
        return tuple(name for name in self.columns if name in self.order)

    def summary(self) -> list[dict[str, Any]]:
        """Return each rule's `name`, its `rule` in words, and the columns that it comes `from`."""
        places = {name: place for place, name in enumerate(self.columns)}
        rules = sorted(self.rules, key=lambda rule: places.get(rule.name, -1))
        return [{"name": r.name, "rule": r.words, "from": list(r.sources)} for r in rules]

    def reduce(self, data: Dataset) -> Dataset:
        """Return the data with the columns that are modelled, which always have names."""
        if not self:
            return data
        columns = self._columns_of(data)
        for rule in self.rules:
            rule.reduce(columns)
        reduced = _with_columns(data, columns)
        return dataclasses.replace(reduced, test=data.test and self.reduce(data.test))

    def restore(self, data: Dataset) -> Dataset:
        """Return rows of the modelled columns with all the table's, in their order."""
        if not self:
            return data
        columns = dict(_named(data, data.columns or ()))
        for rule in reversed(self.rules):
            rule.restore(columns)
        return _with_columns(data, {name: columns[name] for name in self.columns})

    def breaches(self, data: Dataset) -> np.ndarray:
        """Return how far each row is from each of `rules`. Above 1 it breaks it; a gap gives 0."""
        found = np.zeros((len(data), len(self.rules)))
        if data.censored is not None:
            data = dataclasses.replace(data, inputs=np.where(data.censored, np.nan, data.inputs))
        columns = self._columns_of(data) if self else {}
        for place, one_hot in enumerate(self.one_hots):
            found[:, place] = one_hot.breach(columns)
            one_hot.reduce(columns)
        for place, rule in reversed(list(enumerate(self.rules))[len(self.one_hots) :]):
            if rule.name in columns:
                found[:, place] = rule.breach(columns)
            elif rule not in self.shares:
                rule.restore(columns)  # for the rules that follow from it
        return np.nan_to_num(found, posinf=1e300)

    def solve(self, data: Dataset, is_free: np.ndarray, valid: Valid) -> None:
        """Move some cells of a whole table, in place, so that its rows keep the rules."""
        columns, free = self._columns_of(data), dict(zip(self.columns, is_free.T, strict=True))
        for rule in self.rules[len(self.one_hots) :]:
            if columns.keys() >= {*rule.sources}:
                # A free cell of a derived column follows its sources, unless it was just moved.
                rows = ~free[rule.name] | (rule in self.shares)
                rule.solve(columns, {n: free[n] & rows for n in (*rule.sources, rule.name)}, valid)
                free |= {name: free[name] & ~rows for name in rule.sources}

    def _columns_of(self, data: Dataset) -> Columns:
        """Find the table's columns in data that may have others too, or spell them otherwise."""
        if not data.columns:
            check_datum_shape(data.inputs.shape[1:], (len(self.columns),))
        given = dict(_named(data, data.columns or self.columns))
        loose = {normalize(name, as_name=True): column for name, column in given.items()}
        columns, optional = {}, self.optional
        for name in self.columns:
            if column := given.get(name) or loose.get(normalize(name, as_name=True)):
                columns[name] = column
            elif name not in optional:
                raise DataError(f"{data.name} has no column {name!r}, which the model needs.")
        return columns


def _named(data: Dataset, names: tuple[str, ...]) -> Iterator[tuple[str, Values]]:
    for place, (name, numbers) in enumerate(zip(names, np.asarray(data.inputs[:]).T, strict=True)):
        censored = None if data.censored is None else data.censored[:, place]
        yield name, Values(numbers, data.categories.get(name, ()), censored)


def _with_columns(data: Dataset, columns: Columns) -> Dataset:
    none = np.zeros(len(data), np.int8)
    censored = [none if each.censored is None else each.censored for each in columns.values()]
    return dataclasses.replace(
        data,
        inputs=np.stack([column.numbers for column in columns.values()], axis=1, dtype=float),
        censored=None if data.censored is None else np.stack(censored, axis=1),
        columns=tuple(columns),
        categories={name: column.levels for name, column in columns.items() if column.levels},
        kinds={name: kind for name, kind in data.kinds.items() if name in columns},
    )
