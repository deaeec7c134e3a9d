"""The reversible step that takes a table to the columns which are modelled."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fondue_tf.data.column_spec import TableColumn
from fondue_tf.data.dataset import Dataset, check_datum_shape
from fondue_tf.data.names import Names
from fondue_tf.preprocessing.derived.base import ColumnsByName, Rule, Valid
from fondue_tf.preprocessing.derived.formulas import Formula
from fondue_tf.preprocessing.derived.logarithms import Logarithm
from fondue_tf.preprocessing.derived.lookups import Curve, Lookup
from fondue_tf.preprocessing.derived.wholes import OneHot, Shares
from fondue_tf.records.base import Record


@dataclass(frozen=True)
class Derived(Record):
    """The rules by which some columns of a table follow from others. It is false if there are none.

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
    logarithms: tuple[Logarithm, ...] = ()

    @classmethod
    def of(cls, columns: tuple[str, ...], rules: Sequence[Rule]) -> Self:
        """Gather a table's rules, which are given in the order in which they reduce it."""
        kinds: Any = (OneHot, Formula, Lookup, Curve, Shares, Logarithm)
        by_kind: Any = (tuple(rule for rule in rules if type(rule) is kind) for kind in kinds)
        order = tuple(rule.name for rule in rules if not isinstance(rule, OneHot))
        return cls(columns, order, *by_kind) if rules else cls()

    def __bool__(self) -> bool:
        return bool(self.columns)

    @property
    def rules(self) -> list[Rule]:
        """Every rule, in the order in which they reduce the table."""
        others = (*self.formulas, *self.lookups, *self.curves, *self.shares, *self.logarithms)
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
        """Return how far each row is from each of `rules`: over 1 if broken, and 0 for a gap."""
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
                rule.restore(columns)  # Later rules may use this column as a source.
        return np.nan_to_num(found, posinf=1e300)

    def solve(self, data: Dataset, is_free: np.ndarray, valid: Valid) -> None:
        """Move some cells of a whole table, in place, so that its rows keep the rules."""
        columns, free = self._columns_of(data), dict(zip(self.columns, is_free.T, strict=True))
        for rule in self.rules[len(self.one_hots) :]:
            # Skip a rule that uses a merged one-hot category, which isn't a column of the table.
            if columns.keys() >= {*rule.sources, rule.name}:
                # Move the sources only in rows where the derived cell is fixed. Where it is free,
                # it is rebuilt from them instead. Sources that were moved become fixed.
                rows = ~free[rule.name] | (rule in self.shares)
                rule.solve(columns, {n: free[n] & rows for n in (*rule.sources, rule.name)}, valid)
                free |= {name: free[name] & ~rows for name in rule.sources}

    def _columns_of(self, data: Dataset) -> ColumnsByName:
        """Find the table's columns in data that may have others too, or spell them otherwise."""
        if not data.columns:
            check_datum_shape(data.inputs.shape[1:], (len(self.columns),))
        given = dict(_named(data, data.columns or self.columns))
        names = Names(given)
        columns = {}
        for name in self.columns:
            if name not in self.order or names.get(name):
                columns[name] = given[names.find(name, "the model needs")]
        return columns


def _named(data: Dataset, names: tuple[str, ...]) -> Iterator[tuple[str, TableColumn]]:
    for place, (name, numbers) in enumerate(zip(names, np.asarray(data.inputs[:]).T, strict=True)):
        censored = None if data.censored is None else data.censored[:, place]
        yield name, TableColumn(numbers, data.categories.get(name, ()), censored)


def _with_columns(data: Dataset, columns: ColumnsByName) -> Dataset:
    none = np.zeros(len(data), np.int8)
    censored = [none if each.censored is None else each.censored for each in columns.values()]
    return dataclasses.replace(
        data,
        inputs=np.stack([column.numbers for column in columns.values()], axis=1, dtype=float),
        censored=None if data.censored is None else np.stack(censored, axis=1),
        columns=tuple(columns),
        categories={name: column.levels for name, column in columns.items() if column.levels},
    )
