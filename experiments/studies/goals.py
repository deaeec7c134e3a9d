"""Sets the study's results beside the goals of `prune`."""

import statistics
from collections.abc import Iterator
from typing import Any

import numpy as np

from experiments.lab.runner import Done
from experiments.studies.checks import Grid, NewGroups
from experiments.studies.counting import REAL
from experiments.studies.structured import KINDS

Runs = dict[str, list[dict[str, Any]]]  # the result of each seed, for each table
Row = dict[str, Any]

_ANSWERS = ("ok", "no_structure")
_ROLES = {"": ("tuning", "confirming"), ", confirming": ("confirming",)}


def answer_of(run: dict[str, Any]) -> int | None:
    """Return a run's answer, or None if it withheld one."""
    return run["latent_dim"] if run["status"] in _ANSWERS else None


def is_far(found: Any, factors: Any) -> Any:
    """Tell whether an answer errs by more than 25% and by more than 1."""
    return abs(found - factors) > np.maximum(factors / 4, 1)


def measure(pruned: Runs, parallel: dict[str, list[int]], checks: Done) -> Iterator[Row]:
    """Yield a row for each goal whose runs are finished."""
    for suffix, roles in _ROLES.items():
        yield from _generated(pruned, roles, suffix)
    for name, real in REAL.items():
        if name in pruned and real.like in pruned:
            found, wanted = ([*map(answer_of, pruned[n])] for n in (name, real.like))
            yield goal_row(
                f"Answers on {name}", wanted, found, found == wanted and None not in found
            )
    for suffix, roles in _ROLES.items():
        yield from _designed(pruned, parallel, roles, suffix)
    if runs := pruned.get("nir_ternary"):
        majors = [run["major_dim"] for run in runs]
        yield goal_row("major_dim of nir_ternary", 3, majors, set(majors) == {3})
    for job, result in checks:
        if isinstance(job, Grid):
            short = _shortfall(pruned[job.table][0], result["losses"])
            label = f"Gain that wider models add, {job.table}"
            yield goal_row(label, "at most 1%", f"{short:.1%}", short <= 0.01)
        elif isinstance(job, NewGroups):
            share = np.mean(np.array(result["flagged"], float))
            label = f"p_value under 0.05 in new {job.table}"
            yield goal_row(label, "3% to 8%", f"{share:.1%}", 0.03 <= share <= 0.08)
    if {"hundred_factors", "six_factors"} <= set(pruned):
        slow, quick = (
            statistics.median(run["seconds"] for run in pruned[name])
            for name in ("hundred_factors", "six_factors")
        )
        yield goal_row(
            "Time of 100 factors over 6", "under 5", f"{slow / quick:.1f}", slow < 5 * quick
        )


def _generated(pruned: Runs, roles: tuple[str, ...], suffix: str) -> Iterator[Row]:
    kinds = [kind for kind in KINDS.values() if kind.role in roles]
    pairs = [(answer_of(run), kind.factors) for kind in kinds for run in pruned.get(kind.name, ())]
    if pairs:
        exact, count = sum(found == factors for found, factors in pairs), len(pairs)
        far = sum(found is not None and bool(is_far(found, factors)) for found, factors in pairs)
        yield goal_row(
            f"Generated{suffix}: exact", "95%", f"{exact} of {count}", exact >= 0.95 * count
        )
        yield goal_row(f"Generated{suffix}: far off, and not withheld", 0, far, not far)


def _designed(
    pruned: Runs, parallel: dict[str, list[int]], roles: tuple[str, ...], suffix: str
) -> Iterator[Row]:
    """Judge each real table that has a designed number by most of its seeds."""
    designed = {
        n: r.factors for n, r in REAL.items() if r.factors and r.role in roles and n in pruned
    }
    if not designed:
        return

    def is_between(run: dict[str, Any], factors: int) -> bool:
        return run["status"] == "ok" and run["major_dim"] <= factors <= run["latent_dim_range"][1]

    between = exact = peer = 0
    for name, factors in designed.items():
        between += statistics.mean(is_between(run, factors) for run in pruned[name]) > 0.5
        exact += statistics.mean(run["major_dim"] == factors for run in pruned[name]) > 0.5
        peer += parallel.get(name, [])[:1] == [factors]
    count = len(designed)
    label = f"Real{suffix}: designed number from major_dim to the top of the range"
    yield goal_row(label, "90%", f"{between} of {count}", between >= 0.9 * count)
    if all(parallel.get(name) for name in designed):
        goal = f"two more than parallel analysis, which has {peer}"
        yield goal_row(
            f"Real{suffix}: major_dim exact", goal, f"{exact} of {count}", exact >= peer + 2
        )


def _shortfall(run: dict[str, Any], losses: list[float | None]) -> float:
    """Return the share of the best model's gain over no latent that the answer's size misses."""
    curve = {each["latent_dim"]: each["loss"] for each in run["loss_by_size"]}
    grid = np.array(losses, float)
    missed = grid[0] - np.nanmin(grid)
    return float(missed / (curve[0] - curve[run["latent_dim"]] + missed))


def goal_row(label: str, goal: Any, found: Any, is_met: Any) -> Row:
    """Return a goal, what was found, and whether that meets it."""
    texts = (", ".join(map(str, x)) if isinstance(x, list) else str(x) for x in (goal, found))
    return dict(
        zip(("measure", "goal", "found", "met"), (label, *texts, bool(is_met)), strict=True)
    )
