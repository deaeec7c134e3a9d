"""Data as it was read, and parts of it."""

import functools
import hashlib
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fondue_tf.data.blocks import blocks
from fondue_tf.data.sampling import content_order, thinned
from fondue_tf.data.sparse import SparseRows
from fondue_tf.data.table_spec import TableSpec
from fondue_tf.errors import DataError
from fondue_tf.records.seeds import generator

if TYPE_CHECKING:
    from fondue_tf.data.table import Table

_MOST_SORTED = 1_000_000


class FileStamp(NamedTuple):
    """A file's size, modification time and inode, which reveal whether it has been rewritten."""

    path: Path
    state: tuple[int, int, int]

    @classmethod
    def of(cls, path: Path) -> "FileStamp":
        about = path.stat()
        return cls(path.absolute(), (about.st_size, about.st_mtime_ns, about.st_ino))


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Rows in their own type and units, before any preprocessing. `load_data` makes one.

    Attributes:
        inputs: (n, columns) for a table, or (n, height, width, channels) for images. It may be
            mapped from a file. A missing value is NaN, and a category is its position among
            its column's `categories`.
        labels: One label, or one row of labels, for each row; or None.
        ids: What names each row in outputs: its position in the source, unless it has an id.
        name: What messages and run folders call the data.
        test: The source's own test split, if it has one.
        scale: `standard` or `none` for a table's columns, or None for the command's default.
        columns: The names of a table's columns, or None for a bare array.
        categories: The values of each column that is a category.
        id_column: The name of the column that `ids` came from, or None.
        other_ids: The further levels of an index that has several, by name.
        spec: How the table was read, or None for images and an array that was taken as it is.
        arguments: The words of a command line that read the same data, if there are any.
        notes: What the reader did, in a few words each.
        covariates: A table of the same rows, with the columns that a model is conditioned on.
        weights: The sampling weight of each row, or None if all count alike.
        is_counts: Whether the values are whole counts from a single-cell source.
        totals: For such counts, the total of each row over all genes, kept or not.
        positions: The position of each row in the source, or None if no row was dropped.
        mapped: The user's file that `inputs` is mapped from, as it was when it was opened.
        censored: For each value, −1 if it is only a limit that the true one lies below, 1 for
            above, and otherwise 0. It is None if the table has no such cell.
        aside: The columns of a table that are not used and not constant, as floats or text. They
            may show which rows belong together, and are never saved.
        ranges: For each column, the range that new data should overlap, or None for no check.
            A `Splitter` finds these.
        table: In new data for a model, the source's own cells and how they were read.
        is_other: In new data, the rows that hold units, totals or a note, or None if there is none.
            Their values are NaN, and outputs leave them empty.
        changed: In new data, the first of the model's constant columns that has another value in
            each row, or "". It is None if the model has no such column.
        absent: In new data, the positions of the model's genes that it lacks. They hold 0.
    """

    inputs: np.ndarray
    labels: np.ndarray | None
    ids: np.ndarray
    name: str
    test: "Dataset | None" = None
    scale: str | None = None
    columns: tuple[str, ...] | None = None
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    id_column: str | None = None
    other_ids: Mapping[str, np.ndarray] = field(default_factory=dict)
    spec: TableSpec | None = None
    notes: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()
    covariates: "Dataset | None" = None
    weights: np.ndarray | None = None
    is_counts: bool = False
    totals: np.ndarray | None = None
    positions: np.ndarray | None = None
    mapped: FileStamp | None = None
    censored: np.ndarray | None = None
    aside: Mapping[str, np.ndarray] = field(default_factory=dict)
    ranges: tuple[tuple[float, float] | None, ...] = ()
    table: "Table | None" = None
    is_other: np.ndarray | None = None
    changed: np.ndarray | None = None
    absent: tuple[int, ...] = ()

    def __len__(self) -> int:
        return len(self.inputs)

    def __repr__(self) -> str:
        return f"<Dataset {self.describe()}>"

    @property
    def is_image(self) -> bool:
        return self.inputs.ndim == 4

    @property
    def levels(self) -> tuple[tuple[str, ...], ...]:
        """Each column's categories, or nothing at all if no column has any."""
        names = self.columns if self.columns and self.categories else ()
        return tuple(self.categories.get(name, ()) for name in names)

    @property
    def kinds(self) -> dict[str, str]:
        """The column kinds that the user or the file declared, rather than the values implied."""
        spec = self.spec or TableSpec()
        own = (spec[name] for name in self.columns or () if name in spec)
        return {c.name: c.kind for c in own if c.kind and (c.is_kind_given or not c.is_category)}

    @property
    def source_names(self) -> tuple[str, ...]:
        """The names of the columns. A bare array's columns are named by position in the source."""
        if self.columns:
            return self.columns
        if self.spec and len(self.spec.inputs) == self.inputs.shape[1]:
            return self.spec.inputs
        return tuple(map(str, range(self.inputs.shape[1])))

    @property
    def included(self) -> tuple[str, ...]:
        """The columns that the user asked to have used as they are."""
        return self.spec.included if self.spec else ()

    @property
    def input_shape(self) -> tuple[int, ...]:
        """The `input_shape` of a model for this data, with categories one-hot encoded."""
        if self.categories:
            return (sum(len(levels) or 1 for levels in self.levels),)
        return self.inputs.shape[1:]

    def cells_of(self, name: str) -> np.ndarray:
        """Return an input's numbers, or for a category its text, with "" for a gap."""
        values = np.asarray(self.inputs[:, self.source_names.index(name)])
        if levels := self.categories.get(name):
            return np.array([*levels, ""], object)[np.nan_to_num(values, nan=-1).astype(int)]
        return values

    def describe(self) -> str:
        """What was read, in a line."""
        size = "×".join(map(str, self.inputs.shape[1:]))
        rows = f"images of {size}" if self.is_image else f"rows of {size} columns"
        test = f", and {len(self.test):,} to test on" if self.test else ""
        notes = self.notes if self.columns else (self.inputs.dtype.name, *self.notes)
        notes += (f"ids from {self.id_column!r}",) if self.id_column else ()
        if self.covariates and self.covariates.columns:
            notes += (f"covariates {', '.join(map(repr, self.covariates.columns))}",)
        details = f" ({'; '.join(notes)})" if notes else ""
        return f"{self.name}: {len(self):,} {rows}{details}{test}"

    @functools.cached_property
    def fingerprint(self) -> str:
        """A hash of every value, which lets a run folder recognise its data under any path."""
        digest = hashlib.sha256(f"{self.inputs.shape} {self.inputs.dtype.str}".encode())
        if self.columns:
            digest.update(json.dumps([self.columns, self.levels]).encode())
        # Sparse counts are hashed in their stored form. Any other sparse matrix is made dense a
        # block at a time, and so gets the same hash as the dense array.
        stored = isinstance(self.inputs, SparseRows) and self.is_counts
        for block in self.inputs.stored() if stored else blocks(self.inputs):  # type: ignore[attr-defined]
            digest.update(np.ascontiguousarray(block).data)
        if self.test:
            digest.update(self.test.fingerprint.encode())
        if self.kinds:
            digest.update(json.dumps(self.kinds, sort_keys=True).encode())
        if self.covariates:
            digest.update(f"covariates {self.covariates.fingerprint}".encode())
        if self.censored is not None:
            digest.update(self.censored.tobytes())
        if self.weights is not None:
            digest.update(b"weights" + np.ascontiguousarray(self.weights, np.float64).tobytes())
        if self.totals is not None:
            digest.update(np.ascontiguousarray(self.totals, np.float64).data)
        return digest.hexdigest()

    @property
    def context(self) -> str | None:
        """A hash of the set-aside columns and the `included` names, or None if there are none.

        These aren't in `fingerprint`, but they affect how the rows are split and modelled.
        """
        aside = {
            name: zlib.crc32(repr(each[:: len(each) // 5_000 + 1].tolist()).encode())
            for name, each in self.aside.items()
        }
        text = json.dumps([aside, self.included])
        return hashlib.sha256(text.encode()).hexdigest()[:12] if aside or self.included else None

    def whole(self) -> "Part":
        """Every row."""
        return Part(self, np.arange(len(self)))

    def with_values(self) -> "Part":
        """Return the rows that aren't entirely missing, or for counts entirely zero."""
        if self.totals is not None:
            return Part(self, np.flatnonzero(self.totals))
        may_be_empty = self.columns or self.spec
        if self.is_image or isinstance(self.inputs, SparseRows) or not may_be_empty:
            return self.whole()
        rows = np.flatnonzero(np.isnan(self.inputs[:, 0]))
        empty = [np.isnan(block).all(axis=1) for block in blocks(self.inputs, rows)]
        return Part(
            self, np.delete(np.arange(len(self)), rows[np.concatenate(empty)] if empty else rows)
        )

    def check_unchanged(self) -> None:
        """Refuse to go on if the file that the rows are mapped from has been written again."""
        stamp = self.mapped
        if stamp and stamp.path.exists() and FileStamp.of(stamp.path) != stamp:
            raise DataError(
                f"{stamp.path} changed while it was in use. Run the command again, on a copy that "
                "nothing writes to."
            )


class Part(NamedTuple):
    """Some rows of a dataset, by position, so that nothing is copied before it is needed."""

    data: Dataset
    rows: np.ndarray

    def sample(self, count: int, seed: int) -> "Part":
        """Return at most `count` rows, drawn at random since the first may not be typical."""
        if len(self.rows) <= count:
            return self
        rows, inputs = self.rows, self.data.inputs
        if self.data.is_image and len(rows) <= _MOST_SORTED:
            rows = rows[content_order(image for part in blocks(inputs, rows) for image in part)]
        drawn = generator(seed, "sample").choice(rows, count, replace=False)
        return Part(self.data, np.sort(drawn))

    def distinct(self) -> "Part":
        """The first row of each set of identical ones."""
        inputs, first = self.data.inputs, dict[bytes, int]()
        values = (row for block in blocks(inputs, self.rows) for row in block)
        for row, value in zip(self.rows, values, strict=True):
            first.setdefault(hashlib.sha1(value.tobytes(), usedforsecurity=False).digest(), row)
        return Part(self.data, np.array(list(first.values())))

    def once(self) -> "Part":
        """Each of the rows once, however often a weight repeats it."""
        return Part(self.data, np.unique(self.rows))

    def typical(self) -> "Part":
        """Return a sample of distinct rows, each kept with a chance proportional to its repeats."""
        rows, repeats = np.unique(self.rows, return_counts=True)
        return Part(self.data, rows[thinned(repeats)]) if len(rows) < len(self.rows) else self

    def of_data(self) -> "Part":
        """Leave out the rows that hold units, totals or a note."""
        is_other = self.data.is_other
        return self if is_other is None else Part(self.data, self.rows[~is_other[self.rows]])

    def blanked(self, results: np.ndarray, span: slice = slice(None), empty: Any = np.nan) -> Any:
        """Return the results for a span of the rows, left empty where a row holds no data."""
        if self.data.is_other is None:
            return results
        is_other = self.data.is_other[self.rows[span]]
        return np.where(is_other.reshape(-1, *[1] * (results.ndim - 1)), empty, results)

    def read(self) -> np.ndarray:
        """The values of the rows, in their order."""
        inputs = self.data.inputs
        is_whole = np.array_equal(self.rows, np.arange(len(inputs)))
        return inputs[:] if is_whole else inputs[self.rows]


def check_datum_shape(found: tuple[int, ...], expected: tuple[int, ...]) -> None:
    """Refuse data whose shape isn't the model's. A channel axis of size 1 may be left out."""
    if expected not in (found, (*found, 1)):
        raise DataError(
            f"The model takes data of shape {expected}, and each row given has shape {found}. "
            "Give a batch of such rows, or make a model for this shape."
        )
