"""FONDUE's Table 7: the latent sizes by variable types, Algorithm 3."""

from experiments.fondue_paper import searches
from experiments.fondue_paper.models import NETWORK, SEARCH_EPOCHS
from experiments.lab import runner
from experiments.lab.jobs import Job
from experiments.lab.runner import Done, Experiment, Lab


def jobs(lab: Lab) -> list[Job]:
    return [
        job for n in SEARCH_EPOCHS for job in searches.searches(lab, NETWORK, "variable_types", n)
    ]


def write(lab: Lab, done: Done) -> None:
    rows = [
        searches.row(lab, name, [each for each in done if each[0].epochs == epochs], epochs=epochs)
        for name in searches.datasets(lab)
        for epochs in SEARCH_EPOCHS
    ]
    searches.write_table(lab, 7, rows, "latent sizes by counting active latents", done)


EXPERIMENT = Experiment(jobs, write)

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
