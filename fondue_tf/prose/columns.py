"""Describes how a source is read and held out, in the same words for the terminal and report."""

import collections
import shlex

from fondue_tf.errors import listing
from fondue_tf.prose.sentences import Table, plain
from fondue_tf.records.inspection import Inspection
from fondue_tf.records.settings import Settings

# The most columns with the same role and reason that are listed. The rest are only counted, though
# the JSON lists them all.
_MOST_INPUTS = 300


def summary(inspection: Inspection) -> str:
    """Count the columns that are modelled by their kinds, and the others by their roles."""
    inputs = collections.Counter(c.kind for c in inspection.columns if c.role == "input")
    others = collections.Counter(c.role for c in inspection.columns if c.role != "input")
    said = [f"Read {plain(inspection.description)}."]
    for lead, counts in (("Columns that are modelled", inputs), ("Other columns", others)):
        if counts:
            said.append(f"{lead}: {', '.join(f'{n:,} {word}' for word, n in counts.items())}.")
    if skipped := {name for row in inspection.skipped for name in row["columns"]}:
        gates = listing([*dict.fromkeys(repr(row["from"]) for row in inspection.skipped)])
        said.append(f"Answers in {plain(gates)} skip {len(skipped):,} of the columns.")
    return " ".join(said)


def opening(inspection: Inspection, settings: Settings, run_dir: str | None, device: str) -> str:
    """Return the summary with which a search or a training begins."""
    said = [summary(inspection), f"The likelihood is {settings.model.likelihood}."]
    said += held_out(inspection)
    if run_dir and inspection.columns:
        command = plain(f"fondue inspect {shlex.quote(run_dir)}")
        said.append(f"For each column's role and the reason, run `{command}`.")
    return " ".join([*said, f"Running on {device}."])


def held_out(inspection: Inspection) -> list[str]:
    """Say what is held out, and how to change that."""
    by = inspection.held_out_by
    if inspection.has_test:
        return ["Holding out the test split."]
    if by is None:
        return []
    undo = [f"--{by.kind}=none"] if by.kind != "rows" else []
    undo += ["--groups=none"] if by.copies and by.kind != "groups" else []
    change = f" To undo that, pass {' '.join(undo)}." if undo else ""
    return [plain(f"Holding out {by.describe()}.{change}")]


def column_table(inspection: Inspection) -> tuple[Table, list[str]]:
    """Return a table of the columns, and a sentence that counts any that were too many to list."""
    seen = collections.Counter[tuple[str, str]]()
    rows = []
    for column in inspection.columns:
        seen[column.role, column.reason] += 1
        if seen[column.role, column.reason] <= _MOST_INPUTS:
            undo = shlex.quote(column.undo) if column.undo else ""
            cells = (column.name, column.role, column.kind or "", column.reason, undo)
            rows.append(list(map(plain, cells)))
    hidden = len(inspection.columns) - len(rows)
    more = [
        f"{hidden:,} more columns are like these. With --json, `fondue inspect` lists them all."
    ]
    return (["column", "role", "kind", "reason", "to undo"], rows), more if hidden else []


def skip_table(inspection: Inspection) -> Table:
    """Return the columns that are skipped, with their rules."""
    rules = [[plain(", ".join(row["columns"])), plain(row["rule"])] for row in inspection.skipped]
    return ["columns", "rule"], rules


def rule_table(inspection: Inspection) -> Table:
    """Return every derived column with its rule."""
    rules = [[plain(row["name"]), plain(row["rule"])] for row in inspection.derived]
    return ["column", "rule"], rules
