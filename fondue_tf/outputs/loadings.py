"""Writes the table of loadings that goes into a paper."""

import csv
from collections.abc import Sequence
from pathlib import Path

from fondue_tf.data.strings import as_cell
from fondue_tf.records.searches import ColumnFit


def write_loadings(columns: Sequence[ColumnFit], path: Path) -> None:
    """Write a row for each column, with its loadings and then its oblique pattern."""
    latents = [f"z{number}" for number in range(len(columns[0].loadings))]
    oblique = [f"oblique_{name}" for name in latents[: len(columns[0].pattern)]]
    with path.open("w", encoding="utf-8", newline="") as file:
        lines = csv.writer(file, lineterminator="\n")
        lines.writerow(["column", "kind", "explained", *latents, *oblique])
        lines.writerows(
            [as_cell(c.name), c.kind, c.explained, *c.loadings, *c.pattern] for c in columns
        )
