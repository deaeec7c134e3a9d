"""Writes the study's tables."""

import collections
from typing import Any

import numpy as np
import pandas as pd

from experiments.lab.runner import Done, Lab, provenance
from experiments.studies import goals
from experiments.studies.counting import REAL
from experiments.studies.structured import KINDS


def write(lab: Lab, done: Done, checks: Done) -> None:
    """Write `study` and `study_real`, the generated tables' `study_totals`, and `study_goals`."""
    answers: dict[str, dict[str, list]] = collections.defaultdict(dict)
    pruned = {job.table: result["runs"] for job, result in done if job.method == "prune"}
    for job, result in done:
        runs = result["runs"]
        if job.method == "peers":
            answers[job.table] |= {peer: [run[peer] for run in runs] for peer in runs[0]}
        else:  # An answer that is withheld counts as a miss.
            answers[job.table][job.method] = list(map(goals.answer_of, runs))
    caption = f"Each seed's answer, with no flags. Hardware: {provenance(done)['hardware']}."
    for title, group in (("study", KINDS), ("study_real", REAL)):
        rows = [
            {"table": name, "role": each.role, "factors": each.factors}
            | {method: _listed(found) for method, found in answers[name].items()}
            | _details(pruned.get(name, []), name in REAL)
            for name, each in group.items()
            if name in answers
        ]
        if rows:
            lab.table(title, pd.DataFrame(rows), caption)
    generated = {name: found for name, found in answers.items() if name in KINDS}
    if generated:
        lab.table("study_totals", totals(generated), "The runs on generated tables.")
    parallel = {name: found.get("parallel analysis", []) for name, found in answers.items()}
    if rows := list(goals.measure(pruned, parallel, checks)):
        lab.table("study_goals", pd.DataFrame(rows), "The goals of `prune`, with no flags.")


def totals(answers: dict[str, dict[str, list]]) -> pd.DataFrame:
    """Count each method's exact answers, and those that are off by more than 25% and 1."""
    runs = pd.DataFrame(
        (method, KINDS[name].role, KINDS[name].factors, np.nan if found is None else found)
        for name, methods in answers.items()
        for method, each in methods.items()
        for found in each
    ).set_axis(["method", "role", "factors", "found"], axis=1)
    runs = runs.assign(exact=runs.found == runs.factors, far=goals.is_far(runs.found, runs.factors))
    return pd.DataFrame(
        {"method": method, "exact": _share(own.exact)}
        | {f"exact, {role}": _share(some.exact) for role, some in own.groupby("role", sort=False)}
        | {"far off": own.far.sum(), "withheld": own.found.isna().sum()}
        for method, own in runs.groupby("method", sort=False)
    )


def _details(runs: list[dict[str, Any]], is_real: bool) -> dict[str, Any]:
    if not runs:
        return {}
    ranges = ("–".join(map(str, run["latent_dim_range"] or ())) for run in runs)
    more = {"major_dim": _listed([run["major_dim"] for run in runs]), "range": ", ".join(ranges)}
    found = {
        "held out": (runs[0].get("held_out_by") or {}).get("kind"),
        "decided by": ", ".join(dict.fromkeys(str(run.get("decided_by")) for run in runs)),
        "derived": len(runs[0].get("derived") or ()),
    }
    return (
        (more if is_real else {})
        | found
        | {"seconds": round(np.median([r["seconds"] for r in runs]))}
    )


def _listed(answers: list[int | None]) -> str:
    texts = ["none" if answer is None else str(answer) for answer in answers]
    return texts[0] if len(set(texts)) == 1 else ", ".join(texts)


def _share(hits: pd.Series) -> str:
    return f"{hits.sum()} of {len(hits)}"
