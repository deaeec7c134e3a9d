"""The page of a sweep."""

import collections
import shlex
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from fondue_tf.prose import sentences
from fondue_tf.prose.sentences import Table, cell
from fondue_tf.records import files
from fondue_tf.report import charts
from fondue_tf.report.page import Page, Section
from fondue_tf.runs.sweep_folder import SweepFolder

Rows = Sequence[Mapping[str, Any]]

_LONGEST_LABEL = 24


def of(folder: SweepFolder) -> Page:
    """Every run that the spec asks for, done or not."""
    plan, rows = folder.plan(), folder.rows()
    done = all(row["status"] == "ok" for row in rows)
    text = [f"The same table is in {files.SWEEP_TABLE}, and each run has a page in its own folder."]
    if any(row.get("is_bound") is False for row in rows):
        text.append(f"Where is_bound is False: {sentences.NO_BOUND}")
    command = ["fondue", "sweep", plan.get("spec") or "SPEC", f"--run_dir={folder.path.resolve()}"]
    next_step = "Do the runs that are missing", shlex.join(command)
    if not any(row["status"] in ("pending", "failed") for row in rows):
        comparable = [row for row in rows if row["status"] == "ok" and row.get("is_bound")]
        best = min(comparable, key=lambda row: row["loss"], default=rows[0])
        what = "the run of lowest loss" if comparable else "the first run"
        page = folder.run_dir(best["run"]).resolve()
        next_step = f"See the evidence of {what}", shlex.join(["fondue", "report", str(page)])
    troubles = [
        f"{row['run']} is {row['status']}: {row['advice']}" for row in rows if row["advice"]
    ]
    shared = [[name, cell(rows[0][name])] for name in _settings(rows) if name not in _varied(rows)]
    return Page(
        title=f"fondue sweep: {folder.path.resolve().name}",
        headline=sentences.tally(rows),
        status="ok" if done else "incomplete",
        text=text,
        next_step=next_step,
        evidence=list(figures(rows)),
        details=[
            Section("Runs", troubles, table=table(rows)),
            Section("Settings of every run", table=([], shared)),
        ],
    )


def table(rows: Rows) -> Table:
    """The runs, without the settings that they share."""
    shown = [name for name in rows[0] if name not in ("run", "advice", *_settings(rows))]
    names = [*_varied(rows), *shown, "run"]
    return names, [[cell(row[name]) for name in names] for row in rows]


def figures(rows: Rows) -> Iterator[Section]:
    """The outcome against the setting that takes the most values."""
    measure, label = (
        ("loss", "held-out loss (nats)") if "loss" in rows[0] else ("latent_dim", "answer")
    )
    varied = [name for name in _varied(rows) if name != "seed"] or _varied(rows) or ["source"]
    along = max(varied, key=lambda name: len({repr(row[name]) for row in rows}))
    is_numeric = all(isinstance(row[along], int | float) for row in rows)
    groups = collections.defaultdict(list)
    for row in rows:
        if row["status"] == "ok":
            name = ", ".join(f"{each}={_short(row[each])}" for each in varied if each != along)
            place = row[along] if is_numeric else _short(row[along])
            groups[name].append((place, row[measure]))
    if groups:
        how = "Each point is a run whose status is ok. A line joins the medians of like runs."
        draw = partial(charts.series, groups=groups, x=along, y=label)
        yield Section(f"The {label.removesuffix(' (nats)')} by {along}", [how], draw)


def _settings(rows: Rows) -> list[str]:
    names = list(rows[0])
    asked = names[1 : names.index("status")]
    return [name for name in asked if any(row[name] is not None for row in rows)]


def _varied(rows: Rows) -> list[str]:
    return [name for name in _settings(rows) if len({repr(row[name]) for row in rows}) > 1]


def _short(value: Any) -> str:
    text = cell(value)
    return text if len(text) <= _LONGEST_LABEL else f"…{text[-_LONGEST_LABEL:]}"
