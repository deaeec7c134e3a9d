"""What must hold for any table that loads. The tests and `make study-tables` check the same.

No network is trained. Draws from each column's own distribution stand in for a model's outputs,
and go through the writers of `impute` and `sample`.
"""

import csv
from collections.abc import Callable
from pathlib import Path

import numpy as np

from fondue_tf import load_data
from fondue_tf.data.dataset import Dataset
from fondue_tf.data.grid import GridColumn, as_text
from fondue_tf.data.strings import as_cell
from fondue_tf.datasets import load_for
from fondue_tf.datasets.inspection import inspection_of
from fondue_tf.datasets.splitting import Splitter
from fondue_tf.detection.derived import find_derived
from fondue_tf.errors import FondueError
from fondue_tf.outputs import filled, tables
from fondue_tf.preprocessing import restore
from fondue_tf.preprocessing.column_schema import ColumnSchema

_SINGLE_ROWS = 4
_SUBSET_SIZES = (2, 15)
_GAPS = 0.1  # of the cells, which are emptied so that there is something to fill
_SAMPLES = 200

Rows = list[list[str]]


class Broken(Exception):
    """A property doesn't hold."""


class Subject:
    """A text file whose first row is its header, with the schema that a search would save for it.

    Making one raises a `FondueError` if the file is refused.
    """

    def __init__(self, path: Path, folder: Path, seed: int = 0) -> None:
        self.path = path
        self._folder = folder
        self._rng = np.random.default_rng(seed)
        splitter = Splitter.of(load_data(path), seed)
        self.data = splitter.data
        training = splitter.split()[0]
        fitted = ColumnSchema.fit(training, find_derived(training.data))
        inspection_of(splitter, fitted)
        saved = restore(fitted.to_config())
        assert isinstance(saved, ColumnSchema)
        assert saved.spec is not None
        assert saved.spec.dialect is not None
        self.schema = saved
        self.spec = saved.spec
        self._separator = saved.spec.dialect.separator or ","
        self.header, *self.rows = self._read(path)

    def numbers_read_back(self) -> None:
        """A column's format writes each of its own numbers so that it reads back equal."""
        for name, values in zip(self.spec.inputs, self.data.inputs.T, strict=True):
            if not (column := self.spec[name]).holds_words:
                cells = as_text([as_cell(cell) for cell in column.write(values)])
                parsed = column.format.parse(GridColumn(name, cells))
                _require_equal(parsed.numbers, values, f"{name!r} reads back as other numbers")
                _require(parsed.is_other_unit is None, f"{name!r} reads back in another unit")

    def subsets_read_alike(self) -> None:
        """Any subset of its rows, even one, in any order, reads as those rows of the whole."""
        whole = load_for(self.schema, self.path)
        data_rows = whole.whole().of_data().rows
        self._require_as_in_training(whole.inputs[data_rows])
        order = self._rng.permutation(len(whole))
        singles = self._rng.choice(data_rows, _SINGLE_ROWS)
        some = [np.append(order[: size - 1], singles[0]) for size in _SUBSET_SIZES]
        for rows in (order, *some, *singles[:, None]):
            part = load_for(self.schema, self._write("part", [self.rows[row] for row in rows]))
            _require_equal(part.inputs, whole.inputs[rows], f"rows {rows[:5]} read otherwise")

    def every_row_is_written(self) -> None:
        """An output has a row for each row under the header, and `impute` copies totals."""
        data = load_for(self.schema, self.path)
        _require(len(data) == len(self.rows), f"{len(self.rows)} rows became {len(data)}")
        written = self._read(self._impute(data))[1:]
        _require(len(written) == len(self.rows), f"`impute` wrote {len(written)} rows")
        results = data.whole().blanked(np.ones(len(data)))
        for row in np.flatnonzero(np.isnan(results)):
            _require(_same_cells(self.rows[row], written[row]), f"row {row + 1} wasn't copied")
        kept = len(self.data.with_values().rows)
        _require(np.isfinite(results).sum() >= kept, "a row of data was left empty")

    def outputs_load_again(self) -> None:
        """What `impute` and `sample` write loads again with the same kinds and measured cells."""
        rows = self._with_gaps()
        before = load_for(self.schema, self._write("gaps", rows), allow_shift=True)
        path = self._impute(before)
        after = self._load_again(path)
        is_measured = ~np.isnan(before.inputs)
        _require_equal(after.inputs[is_measured], before.inputs[is_measured], "a value changed")
        changed = sum(
            not _same_cells([old], [new])
            for pair in zip(rows, self._read(path)[1:], strict=True)
            for old, new in zip(*pair, strict=False)
        )
        _require(changed <= filled.count_gaps(before), "`impute` changed a cell that was no gap")

        drawn = self._draw(_SAMPLES)
        path = self._folder / "sample.csv"
        tables.write_csv(
            tables.Rows(iter([drawn]), len(drawn), self.schema.names, self.schema.writers), path
        )
        misses = np.abs(self._load_again(path).inputs - drawn)
        for name, each, values in zip(self.spec.inputs, misses.T, drawn.T, strict=True):
            own = self.spec[name].format
            step = 0 if own.digits is None else 10.0**-own.digits
            allowed = step * (np.abs(values) if own.exponent else 1) + 1e-12 * np.abs(values)
            _require(not (each > allowed).any(), f"samples of {name!r} read as other numbers")
            _require_equal(np.isnan(each), np.isnan(values), f"samples of {name!r} read as gaps")

    def _require_as_in_training(self, values: np.ndarray) -> None:
        """Check that the model reads its training file as the training did, but for rare levels."""
        trained = self.data.inputs
        _require(np.isnan(values[len(trained) :]).all(), "training left out a row that is read")
        is_number = [not self.spec[name].is_category for name in self.spec.inputs]
        found = values[: len(trained), is_number]
        _require_equal(found, trained[:, is_number], "it reads otherwise than in training")

    def _load_again(self, path: Path) -> Dataset:
        """Read an output for the model. Read afresh too, its numbers must still be numbers."""
        names = [name for name in self.spec.inputs if self.spec[name].name in self.header]
        marks = {self.spec[name].format.decimal for name in names} - {""}
        decimal = marks.pop() if len(marks) == 1 else None
        fresh = load_data(path, include=names, decimal=decimal)
        for name in names:
            is_lost = name in fresh.categories and not self.spec[name].holds_words
            _require(not is_lost, f"{name!r} is a category in {path.name}")
        return load_for(self.schema, path, allow_shift=True)

    def _with_gaps(self) -> Rows:
        modelled = [cell.strip() in self.spec.inputs for cell in self.header]
        is_gap = (self._rng.random((len(self.rows), len(self.header))) < _GAPS) & modelled
        is_other = load_for(self.schema, self.path).is_other
        if is_other is not None:
            is_gap[is_other] = False
        return [
            ["" if gap else cell for cell, gap in zip(row, gaps, strict=False)]
            for row, gaps in zip(self.rows, is_gap, strict=True)
        ]

    def _draw(self, count: int) -> np.ndarray:
        outputs = self._rng.normal(size=(count, *self.schema.output_shape))
        outputs[:, self.schema.centre > 0] = self._rng.random(
            (count, (self.schema.centre > 0).sum())
        )
        return self.schema.undo_draws(outputs, self._rng)

    def _impute(self, data: Dataset) -> Path:
        values = np.where(np.isnan(data.inputs), self._draw(len(data)), data.inputs)
        path = self._folder / "filled.csv"
        filled.write_filled(data, values[None], [], ".csv", path)
        return path

    def _read(self, path: Path) -> Rows:
        with path.open(newline="", encoding="utf-8") as file:
            rows = csv.reader(file, delimiter=self._separator, skipinitialspace=True)
            # A space before a cell is padding, whether or not the quotes hold it.
            return [[cell.lstrip(" ") for cell in row] for row in rows if row]

    def _write(self, name: str, rows: Rows) -> Path:
        path = self._folder / f"{name}.csv"
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=self._separator).writerows([self.header, *rows])
        return path


PROPERTIES: tuple[Callable[[Subject], None], ...] = (
    Subject.numbers_read_back,
    Subject.subsets_read_alike,
    Subject.every_row_is_written,
    Subject.outputs_load_again,
)


def failure_of(check: Callable[[Subject], None], subject: Subject) -> str | None:
    """Return why a property doesn't hold, or None if it does. A traceback is not caught."""
    try:
        check(subject)
    except (Broken, FondueError) as error:
        return str(error)
    return None


def _same_cells(old: list[str], new: list[str]) -> bool:
    """Tell whether cells are the same, but for the apostrophe that keeps one from being run."""
    padded = [*old, *[""] * (len(new) - len(old))]
    return all(
        after in (before, as_cell(before)) for before, after in zip(padded, new, strict=True)
    )


def _require(holds: object, message: str) -> None:
    if not holds:
        raise Broken(message)


def _require_equal(found: np.ndarray, expected: np.ndarray, message: str) -> None:
    _require(np.array_equal(found, expected, equal_nan=True), message)
