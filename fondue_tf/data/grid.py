"""A table as its source holds it: cells of text or typed numbers, and what the source declares."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fondue_tf.data.dialect import Dialect
from fondue_tf.data.names import Names
from fondue_tf.data.numbers import WrittenNumber, plain_numbers, scan
from fondue_tf.data.strings import spell

if TYPE_CHECKING:
    import pandas as pd


class Distinct(NamedTuple):
    """The distinct cells of a column, and which of them each row holds."""

    cells: list[str]
    places: np.ndarray

    @classmethod
    def of(cls, text: pa.ChunkedArray) -> "Distinct":
        cells = pc.unique(text)
        return cls(cells.to_pylist(), pc.index_in(text, cells).to_numpy())


@dataclass(eq=False)
class GridColumn:
    """One column of a `Grid`. It caches what it derives from its cells, so don't modify it.

    Attributes:
        name: Its header, or its position if it has none. It is unique within the grid.
        header: Its header as written, or "" if it has none. By default that is the name.
        text: Every cell as text, or None if they all came as numbers or vectors.
        numbers: The cells that came as numbers, with NaN for the others, or None if none did.
        vectors: Its cells as the rows of a matrix, if each came as a list of numbers.
        type: NumPy's letter for the type that the source gives it, such as `b` or `M`, or "".
        measure: `nominal`, `ordinal` or `scale`, if the source says so.
        levels: The categories of a categorical, in their declared order.
        labels: The label of each of its codes, in a file of SPSS, Stata or SAS.
        vector: The name of the column of vectors that it is one element of.
        censored: Which of its typed numbers are only limits, as in `TableColumn`.
        unit: The unit of its typed numbers, if that is known.
    """

    name: str
    text: pa.ChunkedArray | None = None
    numbers: np.ndarray | None = None
    header: str | None = None
    vectors: np.ndarray | None = None
    type: str = ""
    measure: str = ""
    levels: tuple[str, ...] | None = None
    labels: Mapping[float, str] = field(default_factory=dict)
    vector: str | None = None
    censored: np.ndarray | None = None
    unit: str | None = None

    def __post_init__(self) -> None:
        if self.header is None:
            self.header = self.name
        self._plain: dict[frozenset[str], np.ndarray | None] = {}

    def __len__(self) -> int:
        return len(next(x for x in (self.text, self.numbers, self.vectors) if x is not None))

    @property
    def is_categorical(self) -> bool:
        """Whether the source declares it categorical, in which case every level is intentional."""
        return self.levels is not None

    @functools.cached_property
    def cells(self) -> pa.ChunkedArray:
        """Every cell as text. A missing one is empty."""
        if self.text is not None:
            return self.text
        if self.vectors is not None:
            return as_text([as_list(row) for row in self.vectors])
        text = pa.array(self.numbers, from_pandas=True).cast(pa.string())
        return pa.chunked_array([text.fill_null("")])

    @functools.cached_property
    def distinct(self) -> Distinct:
        """The distinct cells, as text, and which of them each row holds."""
        return Distinct.of(self.cells)

    @functools.cached_property
    def words(self) -> list[str]:
        """For each distinct cell, its label, or the cell itself if it has none."""
        labels = {spell(code): label for code, label in self.labels.items()}
        return [labels.get(cell) or cell for cell in self.distinct.cells]

    @functools.cached_property
    def untyped(self) -> pa.ChunkedArray | None:
        """The text with an empty cell in place of each typed number, or None if there is none."""
        if self.numbers is None:
            return self.cells
        if self.text is None:
            return None
        return pc.if_else(np.isnan(self.numbers), self.text, "")

    @functools.cached_property
    def scanned(self) -> tuple[Distinct, list[WrittenNumber | None]]:
        """The distinct `untyped` cells, and each one parsed as a number, or None for a word."""
        distinct = self.distinct if self.numbers is None else Distinct.of(self.untyped)
        return distinct, [scan(cell) for cell in distinct.cells]

    def plain(self, missing: frozenset[str] = frozenset()) -> np.ndarray | None:
        """Return the numbers if all are typed or plainly written, like 1234.5, or else None.

        `missing` holds words that mark a missing value, besides the usual ones.
        """
        if missing not in self._plain:
            if self.untyped is None:
                self._plain[missing] = np.asarray(self.numbers, float)
            else:
                numbers = plain_numbers(self.untyped, missing)
                self._plain[missing] = None if numbers is None else self.with_typed(numbers)
        return self._plain[missing]

    def with_typed(self, numbers: np.ndarray) -> np.ndarray:
        """Merge the typed numbers into `numbers`, which were parsed from the `untyped` cells."""
        if self.numbers is None:
            return numbers
        return np.where(np.isnan(self.numbers), numbers, self.numbers)

    def with_labels(self) -> "GridColumn":
        """Return the column with each labelled code replaced by its label."""
        if not self.labels:
            return self
        text = as_text(self.words).take(self.distinct.places)
        return GridColumn(self.name, text, header=self.header)

    def take(self, rows: np.ndarray | slice) -> Self:
        """Return some of its rows."""
        changes = {}
        for name in ("text", "numbers", "vectors", "censored"):
            cells = getattr(self, name)
            if isinstance(cells, pa.ChunkedArray) and not isinstance(rows, slice):
                changes[name] = cells.take(rows)
            elif cells is not None:
                changes[name] = cells[rows]
        return dataclasses.replace(self, **changes)


@dataclass(eq=False)
class Grid:
    """Every row under a table's header, before anything is decided about it.

    Attributes:
        index: The name and values of each level of a DataFrame's index.
        notes: What the reader did, in a few words each.
        dialect: How a text file or a sheet was laid out, or None for a source with types.
        frame: The DataFrame that the columns came from, if they did.
        other_rows: The rows that can't be data, such as comments, by what they are.
    """

    columns: list[GridColumn]
    name: str
    index: Mapping[str, np.ndarray] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    dialect: Dialect | None = None
    frame: "pd.DataFrame | None" = None
    other_rows: Mapping[str, np.ndarray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _make_names_distinct(self.columns)

    def __len__(self) -> int:
        return len(self.columns[0] if self.frame is None else self.frame)

    @property
    def separator(self) -> str | None:
        """What separates a text file's cells."""
        return self.dialect.separator if self.dialect else None

    @property
    def renamed(self) -> dict[str, str]:
        """The original header of each column that was renamed as a duplicate, by its new name."""
        return {c.name: c.header for c in self.columns if c.header and c.name != c.header}

    def find(self, name: str, wanted_by: str) -> GridColumn:
        """Return a column by its name. `wanted_by` ends the message if there is none."""
        columns = {column.name: column for column in self.columns}
        return columns[Names(columns).find(name, wanted_by)]

    def row(self, place: int) -> list[str]:
        """Return the cells of one row."""
        return [column.cells[place].as_py() for column in self.columns]

    def take(self, rows: np.ndarray) -> Self:
        """Return some rows, in the given order."""
        if np.array_equal(rows, np.arange(len(self))):
            return self
        is_run = len(rows) and (np.diff(rows) == 1).all()  # A slice copies nothing.
        chosen = slice(int(rows[0]), int(rows[-1]) + 1) if is_run else rows
        others = {why: np.flatnonzero(np.isin(rows, at)) for why, at in self.other_rows.items()}
        return dataclasses.replace(
            self,
            columns=[column.take(chosen) for column in self.columns],
            index={name: values[chosen] for name, values in self.index.items()},
            frame=None if self.frame is None else self.frame.iloc[chosen],
            other_rows=others,
        )


def as_text(cells: Sequence[str]) -> pa.ChunkedArray:
    """Return cells in the form that a `GridColumn` holds."""
    return pa.chunked_array([cells], pa.string())


def as_list(vector: np.ndarray) -> str:
    """Write a vector as a cell. One that is missing is empty."""
    return "" if np.isnan(vector).all() else str(vector.tolist())


def _make_names_distinct(columns: list[GridColumn]) -> None:
    """Add its position to each repeated name."""
    seen = set[str]()
    # Columns with a header go first, so that a column headed "0" keeps its name when an unnamed
    # index column is also called "0", after its position.
    for position, column in sorted(enumerate(columns), key=lambda pair: not pair[1].header):
        while column.name in seen:
            column.name += f".{position}"
        seen.add(column.name)
