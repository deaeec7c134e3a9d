"""The study's two tables and its figure."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from experiments.lab import writing
from experiments.lab.runner import Done, Lab, provenance
from experiments.studies.cases import CASES

METHODS = ("single", "fondue", "variable_types", "grid")

_LEVEL = 0.02  # The loss is level once it is within this part of the gain from the best.
_ACROSS = 4


def write(lab: Lab, done: Done, show: bool) -> None:
    """Write `study`, a row for each dataset and method, and `study_goals`, one for each dataset."""
    losses = {
        job.case: {
            trial["latent_dim"]: trial["loss"] for trial in result["trials"] if trial["loss"]
        }
        for job, result in done
        if job.method == "grid"
    }
    table = methods(done, losses)
    caption = f"Default settings, with the mlp networks. Hardware: {provenance(done)['hardware']}."
    first = {j.case: r["latent_dim"] for j, r in done if (j.method, j.seed) == ("single", 0)}
    writing.write_table(lab.results / "study", table, caption)
    text = writing.write_table(lab.results / "study_goals", goals(table, losses, first), caption)
    writing.write_figure(lab.results / "study", figure(table, losses), caption)
    if show:
        print(text)


def methods(done: Done, losses: Mapping[str, Mapping[int, float]]) -> pd.DataFrame:
    """Medians over the seeds. The loss is the grid's at that size, interpolated if need be."""
    rows = []
    for case, method in ((case, method) for case in CASES for method in METHODS):
        runs = [result for job, result in done if (job.case, job.method) == (case, method)]
        if not runs:
            continue
        answers = [run["latent_dim"] for run in runs if run["latent_dim"]] or [np.nan]
        sizes, curve = zip(*sorted(losses.get(case, {0: np.nan}).items()), strict=True)
        rows.append(
            {
                "dataset": case,
                "method": method,
                "seeds": len(runs),
                "latent_dim": np.median(answers),
                "least": min(answers),
                "most": max(answers),
                "in_use": np.median([run["informative_dim"] or 0 for run in runs]),
                "status": " ".join(dict.fromkeys(run["status"] for run in runs)),
                "steps": np.median([run["train_steps"] for run in runs]),
                "seconds": round(np.median([run["seconds"] for run in runs])),
                "cpu_seconds": round(np.median([run["cpu_seconds"] for run in runs])),
                "loss": np.interp(np.median(answers), sizes, curve, left=np.nan),
                "best_loss": min(curve),
            }
        )
    return pd.DataFrame(rows, columns=None if rows else ["dataset", "method"])


def goals(
    table: pd.DataFrame, losses: Mapping[str, Mapping[int, float]], first: Mapping[str, int | None]
) -> pd.DataFrame:
    """`single` against each goal. The loss is judged at seed 0's answer, which is on the grid."""
    rows = []
    for case, group in table.groupby("dataset", sort=False):
        by, factors = group.set_index("method"), CASES[str(case)].factors
        if "single" not in by.index:
            continue
        single, missed = by.loc["single"], []
        row = {"dataset": case, "role": CASES[str(case)].role, "factors": factors}
        row |= {method: _answer(by.loc[method]) for method in METHODS if method in by.index}
        row["in_use"] = single.in_use
        if factors and not abs(single.latent_dim - factors) <= max(2, factors / 4):
            missed.append("factors")
        if "fondue" in by.index:
            fondue = by.loc["fondue"]
            row["steps_ratio"] = single.steps / fondue.steps
            if not abs(single.latent_dim - fondue.latent_dim) <= max(1, 0.15 * fondue.latent_dim):
                missed.append("agreement")
            missed += ["steps"] * bool(row["steps_ratio"] > 1 / 3)
        if (answer := first.get(str(case))) in (curve := losses.get(str(case), {})) and answer:
            row["gain"], row["level_at"] = judge(curve, answer)
            missed += ["gain"] * (row["gain"] < 0.9) + ["overshoot"] * (answer > row["level_at"])
        rows.append(row | {"missed": ", ".join(missed)})
    order = ["dataset", "role", "factors", *METHODS, "in_use", "steps_ratio", "gain", "level_at"]
    return pd.DataFrame(rows, columns=[*order, "missed"])


def judge(losses: Mapping[int, float], answer: int) -> tuple[float, int]:
    """The answer's share of the gain from size 2 to the best, and where the loss levels off."""
    best = min(losses.values())
    gain = losses[2] - best
    level = min(size for size, loss in losses.items() if loss <= best + _LEVEL * gain)
    if gain == 0:  # Size 2 is the best, so there is nothing to gain.
        return 1.0, level
    return (losses[2] - losses[answer]) / gain, level


def figure(table: pd.DataFrame, losses: Mapping[str, Mapping[int, float]]) -> Figure:
    """Each grid's loss, with the answers on it."""
    drawn, rows = writing.panels(_ACROSS, max(-(-len(losses) // _ACROSS), 1), width=3.2)
    drawn.set_figheight(2.3 * len(rows) + 0.6)
    every = [axes for row in rows for axes in row]
    for axes, (case, curve) in zip(every, losses.items(), strict=False):
        axes.plot(*zip(*sorted(curve.items()), strict=True), "k.-", label="grid")
        answers = table[table.dataset == case].set_index("method").latent_dim
        lines = (("single", "#0072B2", "-"), ("fondue", "#D55E00", "--"))
        for method, color, dashes in lines:
            axes.axvline(answers.get(method, np.nan), color=color, linestyle=dashes, label=method)
        axes.axvline(CASES[case].factors or np.nan, color="#009E73", linestyle=":", label="factors")
        axes.set(xlabel="latent size", ylabel="held-out loss (nats)")
        axes.set_title(case, fontsize=10)
        axes.legend(frameon=False, fontsize=8).set_visible(axes is every[0])
    for axes in every[max(len(losses), 1) :]:
        axes.remove()
    return drawn


def _answer(row: pd.Series) -> str:
    spread = f" ({row.least:g}–{row.most:g})" if row.least < row.most else ""
    size = "none" if pd.isna(row.latent_dim) else f"{row.latent_dim:g}"
    return size + spread + ("" if row.status == "ok" else f", {row.status}")
