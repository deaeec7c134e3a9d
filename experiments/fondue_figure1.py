"""FONDUE's Figure 1: each dataset's dimension, by each estimator. It trains nothing.

The other paper's datasets are added if `--file` or `--datasets` names them.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from experiments.fondue_paper import searches
from experiments.lab import runner, writing
from experiments.lab.jobs import Job, PaperJob
from experiments.lab.runner import Done, Experiment, Lab
from experiments.lab.scales import FONDUE_DATASETS, RP_DATASETS
from fondue_tf import Progress
from fondue_tf.dimension import TwoNN, nearest_neighbors

_SAMPLES = 3


@dataclass(frozen=True)
class Dimensions(PaperJob):
    """Applies every estimator, from one neighbour search on one sample of the images."""

    seed: int

    @property
    def name(self) -> str:
        return f"{self.source.key}-dimensions-seed{self.seed}"

    @property
    def trainings(self) -> int:
        return 0

    def measure(self, folder: Path, progress: Progress) -> dict[str, Any]:
        images = self.source.typical.whole().sample(self.scale.samples, self.seed).read()
        neighbors = nearest_neighbors(images, max(searches.NEIGHBORS))
        estimators = {f"MLE k={k}": searches.mle(k, self.seed) for k in searches.NEIGHBORS}
        fitted = {
            name: each.fit(neighbors) for name, each in {**estimators, "TwoNN": TwoNN()}.items()
        }
        return {"dimensions": {name: each.dimension_ for name, each in fitted.items()}}


def jobs(lab: Lab) -> list[Job]:
    sources = lab.sources([*FONDUE_DATASETS, *filter(lab.names, RP_DATASETS)])
    return [Dimensions(source, lab.scale, seed) for source in sources for seed in range(_SAMPLES)]


def write(lab: Lab, done: Done) -> None:
    rows = [(j.source.name, *pair) for j, result in done for pair in result["dimensions"].items()]
    estimates = pd.DataFrame(rows, columns=["dataset", "estimator", "dimension"])
    groups = estimates.groupby(["dataset", "estimator"], sort=False, as_index=False)
    table = groups.dimension.agg(
        dimension_mean="mean", dimension_sd=lambda own: own.std(ddof=0) if len(own) > 1 else None
    ).astype({"dimension_sd": float})
    figure, [[axes]] = writing.panels(1)
    for name, own in table.groupby("dataset", sort=False):
        axes.errorbar(own.estimator, own.dimension_mean, own.dimension_sd, label=name, capsize=2)
    axes.set(xlabel="estimator", ylabel="intrinsic dimension")
    caption = lab.caption(f"FONDUE, Figure 1: means of {_SAMPLES} samples of each dataset", done)
    lab.figure("fondue_figure1", figure, caption)
    lab.table(
        "fondue_figure1", writing.with_published(table, "fondue_figure1", "dimension_sd"), caption
    )


EXPERIMENT = Experiment(jobs, write)

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
