"""What a caption must say so that a reader isn't misled: changed settings, and reused models."""

import collections
from collections.abc import Sequence
from typing import Any

from experiments.lab.jobs import PaperJob


def departures(done: Sequence[tuple[Any, Any]]) -> str:
    """Name the settings of some jobs that aren't the paper's, as a clause, or return nothing."""
    changed = {
        f"{name}={value}": None
        for job, _ in done
        if isinstance(job, PaperJob)
        for name, value in job.settings().items()
        if value != job.published.get(name, value)
    }
    return f", but with {', '.join(changed)}, unlike the paper" if changed else ""


def reuse(done: Sequence[tuple[Any, Any]]) -> str:
    """Say how many of the measurements behind some jobs were reused, and from which commits."""
    origins: dict[str, Any] = {}
    for job, result in done:
        origins |= job.origins(result) if isinstance(job, PaperJob) else {}
    reused = [origin for origin in origins.values() if origin["reused_from"]]
    if not reused:
        return ""
    totals = collections.Counter(origin["kind"] for origin in origins.values())
    counts = collections.Counter(origin["kind"] for origin in reused)
    commits = collections.Counter(origin["reused_from"] for origin in reused)
    what = " and ".join(f"{counts[kind]} of {total} {kind}" for kind, total in totals.items())
    where = ", ".join(f"{commit} ({count})" for commit, count in commits.most_common())
    return f" Reused from data/measured: {what}, measured at commit {where}."
