"""A column as it would be read, while its role is still to be decided."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from fondue_tf.data.column_spec import ColumnSpec, TableColumn
from fondue_tf.data.grid import GridColumn
from fondue_tf.data.strings import spell


@dataclass(frozen=True, eq=False)
class Candidate:
    """A column's cells, a proposed spec for it, and the values that the spec reads from them.

    Attributes:
        missing: What the user said marks a missing value in it.
    """

    cells: GridColumn
    spec: ColumnSpec
    missing: frozenset[str] = frozenset()

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def levels(self) -> tuple[str, ...]:
        """Its categories, or nothing if it holds numbers."""
        return self.spec.levels if self.spec.is_category else ()

    @functools.cached_property
    def read(self) -> TableColumn:
        """The column as the spec reads it."""
        if self.spec.is_category:
            return self.spec.read_category(self.cells, self.missing)
        parsed = self.spec.read_numbers(self.cells, self.missing)
        return TableColumn(parsed.numbers, (), parsed.censored)

    @property
    def values(self) -> np.ndarray:
        """Its numbers, or for a category the positions among its levels."""
        return self.read.numbers

    @functools.cached_property
    def present(self) -> np.ndarray:
        """The finite values."""
        is_finite = np.isfinite(self.values)
        return self.values if is_finite.all() else self.values[is_finite]

    @functools.cached_property
    def ends(self) -> tuple[float, float]:
        """The smallest and the largest finite value."""
        return float(self.present.min()), float(self.present.max())

    @property
    def first(self) -> str:
        """The first value, as text."""
        value = self.present[0]
        return self.levels[int(value)] if self.levels else spell(value)

    def but(self, **changes: Any) -> "Candidate":
        """Return a copy of the candidate with some fields of its spec changed."""
        return Candidate(self.cells, dataclasses.replace(self.spec, **changes), self.missing)
