"""What was decided about a source, as `fondue inspect` and the report show it."""

from dataclasses import dataclass
from typing import Any

from fondue_tf.records.base import Record
from fondue_tf.records.results import HeldOutBy


@dataclass(frozen=True)
class InspectedColumn(Record):
    """One column of a source.

    Attributes:
        role: `input`, `derived`, `covariate`, `group`, `time`, `id`, `label`, `weight`,
            `constant` or `unused`.
        kind: `real`, `ordered`, `category` or `count`, or None if the model doesn't read it.
        reason: Why it has that role and kind.
        undo: A flag that undoes the decision, or None if the user made it.
    """

    name: str
    role: str
    kind: str | None
    reason: str
    undo: str | None


@dataclass(frozen=True)
class Inspection(Record):
    """How a source is read, modelled and held out.

    Attributes:
        description: What was read, in a line.
        held_out_by: What is held out together. A run of format 1 or 2 didn't keep it.
        derived: The `name`, `rule` and sources (`from`) of each column that other columns
            determine.
        has_test: Whether the source has a test split, which is then what is held out.
        skipped: For each rule by which questions are skipped: the `columns` that it leaves empty,
            the `rule`, and the column whose answer decides it (`from`).
    """

    description: str
    n_rows: int
    held_out_by: HeldOutBy | None
    derived: tuple[dict[str, Any], ...]
    columns: tuple[InspectedColumn, ...]
    has_test: bool = False
    skipped: tuple[dict[str, Any], ...] = ()
    warnings: tuple[str, ...] = ()
