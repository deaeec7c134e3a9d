"""What was decided about a table when its model was made. Using the model only applies it."""

import collections
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from fondue_tf.data.column_spec import ColumnSpec
from fondue_tf.data.dialect import Dialect
from fondue_tf.data.strings import normalize
from fondue_tf.records.base import Record

if TYPE_CHECKING:
    from fondue_tf.data.grid import Grid
    from fondue_tf.data.table import Table


@dataclass(frozen=True)
class TableSpec(Record):
    """Every column of a table, with its role and the way to read it.

    Attributes:
        columns: All of the source's, in its order.
        inputs: The names of those that make a row of a `Dataset`, in that order.
        covariates: The names of those that the model is conditioned on.
        id_column: The column that names the rows.
        dialect: The layout of a text file or a sheet, or None for a source with types.
        na_values: What the user said marks a missing value, as `VALUE` or `COLUMN:VALUE`.
        missing: What the user said to do with missing values, or None.
        other_rows: Hashes of the non-data rows found in training that no general rule recognises.
        is_series: Whether each row was a window of times and sensors.
        layer: The layer of single-cell data that was read, or None for `X`.
        is_counts: Whether single-cell data held whole counts. It is None for any other source.
    """

    columns: tuple[ColumnSpec, ...] = ()
    inputs: tuple[str, ...] = ()
    covariates: tuple[str, ...] = ()
    id_column: str | None = None
    dialect: Dialect | None = None
    na_values: tuple[str, ...] = ()
    missing: str | None = None
    other_rows: tuple[str, ...] = ()
    is_series: bool = False
    layer: str | None = None
    is_counts: bool | None = None

    def __getitem__(self, name: str) -> ColumnSpec:
        return self._by_name[name]

    def __contains__(self, name: str) -> bool:
        return name in self._by_name

    def get(self, name: str) -> ColumnSpec | None:
        """Return the column of exactly this name, if there is one."""
        return self._by_name.get(name)

    @property
    def used(self) -> list[ColumnSpec]:
        """The inputs, and then the covariates."""
        return [self[name] for name in (*self.inputs, *self.covariates)]

    @property
    def constants(self) -> dict[str, str]:
        """The value of each column that never changed in training, and isn't meant to."""
        return {column.name: column.value for column in self.columns if column.value is not None}

    @property
    def included(self) -> tuple[str, ...]:
        """The columns that the user asked to have used as they are."""
        return tuple(sorted(column.name for column in self.columns if column.is_included))

    def read(self, grid: "Grid", decimal: str | None = None) -> "Table":
        """Apply the spec to a grid of training data or new data. This guesses nothing.

        `decimal` overrides the saved decimal mark for ambiguous cells, such as 1,234.
        """
        from fondue_tf.data.table import read_table  # only now, since it needs Arrow

        return read_table(self, grid, decimal)

    def marks_of_missing(self, name: str) -> frozenset[str]:
        """Return what the user said marks a missing value in a column, in lower case."""
        everywhere, own = self._marks_of_missing
        return everywhere | own.get(normalize(name, as_name=True), set()) if own else everywhere

    def with_columns(self, changed: Sequence[ColumnSpec]) -> Self:
        """Return the spec with columns replaced or added. Set-aside ones stop being inputs."""
        columns = self._by_name | {column.name: column for column in changed}
        inputs = [name for name in self.inputs if columns[name].role in ("input", "derived")]
        return dataclasses.replace(self, columns=tuple(columns.values()), inputs=tuple(inputs))

    def with_inputs(self, names: Sequence[str], levels: Mapping[str, tuple[str, ...]]) -> Self:
        """Return the spec of a dataset that has just these inputs, with these categories."""
        wanted = set(names)
        changed = [
            self[name].set_aside("unused", "It is not among the columns that were chosen.")
            for name in self.inputs
            if name not in wanted
        ]
        for name in names:
            own = self.get(name)
            if not own or own.role not in ("input", "derived"):
                changed.append(ColumnSpec.plain(name, levels.get(name, ())))
            elif name in levels:
                changed.append(own.with_levels(levels[name]))
        return dataclasses.replace(self.with_columns(changed), inputs=tuple(names))

    @functools.cached_property
    def _by_name(self) -> dict[str, ColumnSpec]:
        return {column.name: column for column in self.columns}

    @functools.cached_property
    def _marks_of_missing(self) -> tuple[frozenset[str], dict[str, set[str]]]:
        own = collections.defaultdict(set)
        for item in self.na_values:
            name, colon, value = item.rpartition(":")
            if colon:
                own[normalize(name, as_name=True)].add(normalize(value))
        return frozenset(map(normalize, self.na_values)), own
