"""FONDUE's claim that its answer is stable after an epoch or two: the search at 1, 2 and 5 epochs.

Section 4.3 says that the answer stops changing after one epoch, or on Symsol after two.
"""

import pandas as pd

from experiments.fondue_paper import searches
from experiments.fondue_paper.models import SEARCH_EPOCHS
from experiments.lab import runner, writing
from experiments.lab.jobs import Job
from experiments.lab.runner import Done, Experiment, Lab


def jobs(lab: Lab) -> list[Job]:
    return [job for epochs in SEARCH_EPOCHS for job in searches.searches(lab, epochs=epochs)]


def write(lab: Lab, done: Done) -> None:
    rows = []
    for name in searches.datasets(lab):
        for epochs in SEARCH_EPOCHS:
            own = [(job, result) for job, result in done if job.epochs == epochs]
            labels = {
                "epochs": epochs,
                "steps_per_model": lab.scale.steps_for(name, epochs),
                "published_stable_from": searches.CONV_EPOCHS[name],
            }
            rows.append(searches.row(lab, name, own, **labels))
    table = pd.DataFrame(rows)
    caption = lab.caption("FONDUE, section 4.3: the answer by the length of training", done)
    lab.table("fondue_epochs", table, caption)
    points = [
        {"panel": row.dataset, "line": "FONDUE", "x": row.steps_per_model}
        | {"y": row.latent_dim_mean, "error": row.latent_dim_sd}
        for row in table.dropna(subset="latent_dim_mean").itertuples()
    ]
    lab.figure("fondue_epochs", writing.lines(points, "steps a model", "latent size"), caption)


EXPERIMENT = Experiment(jobs, write)

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
