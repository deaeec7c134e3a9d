"""`prune` on the field's benchmark, beside parallel analysis of common factors.

Where the linear model is enough, its count is the search's answer, and making the model would only
take time. So the whole search is run on the other tables, and on a sample to check that.
"""

import functools
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

import fondue_tf
from experiments.lab.jobs import Job
from experiments.lab.runner import Lab, provenance
from experiments.studies import goals, peers
from experiments.studies.benchmark_tables import CELLS, FORMS, Cell
from fondue_tf import Progress
from fondue_tf.sweeps import remember

NAME = "benchmark"

_CHECK_EVERY = 61  # cells. It shares no factor with the design's sides, so it meets all levels.


@dataclass(frozen=True)
class Draw(Job):
    """One table of each cell. Draws 0 and 100 to 104 were used to choose the defaults."""

    form: str
    draw: int

    @property
    def name(self) -> str:
        return f"{NAME}-{self.form}-draw{self.draw}"

    @property
    def trainings(self) -> int:
        return len(CELLS) // _CHECK_EVERY

    @property
    def data(self) -> str:
        return f"Haslbeck and van Bork's {len(CELLS)} cells"

    def measure(self, folder: Path, progress: Progress) -> dict[str, Any]:
        runs = []
        for number, cell in enumerate(CELLS):
            progress.advance(self.name, number, len(CELLS))
            work = functools.partial(self.count, cell, number % _CHECK_EVERY == 0)
            runs.append(remember(folder / f"{number}.json", work))
        return {"runs": runs}

    def count(self, cell: Cell, is_checked: bool) -> dict[str, Any]:
        """Return our answer and range on one table, and the peer's count."""
        table = cell.make(self.draw, self.form)
        with warnings.catch_warnings(action="ignore", category=fondue_tf.errors.DataWarning):
            data = fondue_tf.load_data(table)
            linear = fondue_tf.linear_count(data)
            found: tuple = linear or ()
            if is_checked or not linear:
                result = fondue_tf.find_latent_dim(data).to_dict()
                found = goals.answer_of(result), *(result["latent_dim_range"] or (None, None))
        return cell._asdict() | {
            **dict(zip(("answer", "low", "high"), found, strict=True)),
            "searched": is_checked or not linear,
            "agrees": found == linear if is_checked and linear else None,
            "peer": peers.common_factors(table),
        }


def study(lab: Lab) -> None:
    """Write `study_benchmark`, with a row for each form. `--seeds` gives the number of draws."""
    draws = range(1, 1 + (lab.seeds_given or 1))
    done = lab.run(Draw(form, draw) for draw in draws for form in FORMS)
    if not done:
        return
    runs = pd.DataFrame(run | {"form": job.form} for job, result in done for run in result["runs"])
    rows = [{"form": form} | summarise(own) for form, own in runs.groupby("form", sort=False)]
    caption = f"With no flags. Hardware: {provenance(done)['hardware']}."
    lab.table("study_benchmark", pd.DataFrame(rows), caption)


def summarise(runs: pd.DataFrame) -> dict[str, Any]:
    """Return the shares of some runs that are right. An answer that is withheld is a miss."""
    checked = runs.agrees.dropna()
    return {
        "tables": len(runs),
        "exact": f"{(runs.answer == runs.factors).mean():.1%}",
        "too high": f"{(runs.answer > runs.factors).mean():.1%}",
        "parallel analysis": f"{(runs.peer == runs.factors).mean():.1%}",
        "range holds": f"{runs.factors.between(runs.low, runs.high).mean():.1%}",
        "high less low": round((runs.high - runs.low).mean(), 2),
        "whole searches": runs.searched.sum(),
        "checks that agree": f"{checked.sum()} of {len(checked)}",
    }
