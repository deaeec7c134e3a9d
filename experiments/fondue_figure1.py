"""FONDUE's Figure 1: each dataset's dimension, by each estimator. It trains nothing.

The other paper's datasets are added if `--file` or `--datasets` names them.
"""

import pandas as pd

from experiments.fondue_paper.models import NEIGHBORS, Dimensions
from experiments.lab import runner, writing
from experiments.lab.jobs import Job
from experiments.lab.runner import Done, Experiment, Lab
from experiments.lab.scales import RP_DATASETS

_ESTIMATORS = {f"MLE k={k}": f"mle_k{k}" for k in NEIGHBORS} | {"TwoNN": "twonn"}
_SAMPLES = 3


def jobs(lab: Lab) -> list[Job]:
    sources = lab.sources([*lab.fondue_datasets, *filter(lab.names, RP_DATASETS)])
    return [Dimensions(source, lab.scale, seed) for source in sources for seed in range(_SAMPLES)]


def write(lab: Lab, done: Done) -> None:
    rows = [
        (j.source.name, name, found[key]) for j, found in done for name, key in _ESTIMATORS.items()
    ]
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
