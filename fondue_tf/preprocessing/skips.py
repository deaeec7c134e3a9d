"""Skip rules: questions that are left empty after certain answers to another question."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fondue_tf.data.column_spec import ColumnSpec
from fondue_tf.records.base import Record


@dataclass(frozen=True)
class Skip(Record):
    """Some columns that are empty whenever the answer in another lies from `low` to `high`.

    Columns go by their places in the table, and a category by the position of its level.

    Attributes:
        gate: The column of that answer.
        low: The least answer that skips, or None if every lower one does too.
        high: The greatest, likewise.
        skipped: The columns that it leaves empty.
        other_gaps: Among rows with other answers, the share with all `skipped` columns empty.
        explains: Among rows with all `skipped` columns empty, the share with a skipping answer.
        nearest: For a number, the nearest answer on each side that doesn't skip.
    """

    gate: int
    low: float | None
    high: float | None
    skipped: tuple[int, ...]
    other_gaps: float = 0.0
    explains: float = 1.0
    nearest: tuple[float, ...] = ()

    def holds(self, answers: np.ndarray) -> np.ndarray:
        """Mark the answers that skip. A missing one doesn't."""
        low = -np.inf if self.low is None else self.low
        high = np.inf if self.high is None else self.high
        return (answers >= low) & (answers <= high)

    def in_words(self, gate: ColumnSpec) -> str:
        """Name the answers that skip."""
        low, high = (_as_written(gate, end) for end in (self.low, self.high))
        if self.low is None:
            return f"at most {high}"
        if self.high is None:
            return f"at least {low}"
        return low if self.low == self.high else f"from {low} to {high}"

    def is_answered(self, values: np.ndarray) -> np.ndarray:
        """Mark the rows of a table that have a value in one of the skipped columns."""
        return ~np.isnan(values[:, self.skipped]).all(axis=1)

    def likelihood(self, values: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """Return how likely each row's gaps are under each of some answers, up to a factor."""
        is_skip = self.holds(answers)
        if_empty = np.where(is_skip, 1, self.other_gaps)
        return np.where(self.is_answered(values)[:, None], ~is_skip, if_empty)


def blank(skips: Sequence[Skip], values: np.ndarray, may_change: np.ndarray | bool) -> np.ndarray:
    """Return a copy of some rows in which the skipped cells are empty, if they `may_change`.

    The rules come in the order of the questions, so an answer that is itself skipped skips nothing.
    """
    values = values.astype(float)
    for skip in skips:
        is_skipped = np.zeros(values.shape, bool)
        is_skipped[:, skip.skipped] = skip.holds(values[:, skip.gate, None])
        values[is_skipped & may_change] = np.nan
    return values


def summary(skips: Sequence[Skip], specs: Sequence[ColumnSpec]) -> tuple[dict[str, Any], ...]:
    """Return the `columns` that each rule skips, its `rule` in words, and the gate it is `from`."""
    answers: dict[tuple[int, tuple[int, ...]], list[str]] = {}
    for skip in skips:
        answers.setdefault((skip.gate, skip.skipped), []).append(skip.in_words(specs[skip.gate]))
    return tuple(
        {
            "columns": tuple(specs[place].name for place in skipped),
            "rule": f"empty where {specs[gate].name} is {' or '.join(words)}",
            "from": specs[gate].name,
        }
        for (gate, skipped), words in answers.items()
    )


def _as_written(spec: ColumnSpec, answer: float | None) -> str:
    if answer is None:
        return ""
    return repr(spec.as_words(np.array([answer]))[0]) if spec.holds_words else f"{answer:.15g}"


def broken(skips: Sequence[Skip], values: np.ndarray) -> dict[int, np.ndarray]:
    """For each column that can be skipped, mark the rows that should skip it but have a value."""
    places = sorted({place for skip in skips for place in skip.skipped})
    found = {place: np.zeros(len(values), bool) for place in places}
    for skip in skips:
        for place in skip.skipped:
            found[place] |= skip.holds(values[:, skip.gate]) & ~np.isnan(values[:, place])
    return found
