"""FONDUE's Table 8: the latent sizes with other numbers of neighbours. k = 20 is Table 1."""

from experiments.fondue_paper import searches
from experiments.fondue_paper.models import NEIGHBORS
from experiments.lab import runner
from experiments.lab.jobs import Job
from experiments.lab.runner import Done, Experiment, Lab


def jobs(lab: Lab) -> list[Job]:
    return [job for k in reversed(NEIGHBORS) for job in searches.searches(lab, k=k)]


def write(lab: Lab, done: Done) -> None:
    rows = [
        searches.row(lab, name, [each for each in done if each[0].k == k], k=k)
        for name in searches.datasets(lab)
        for k in NEIGHBORS
    ]
    searches.write_table(lab, 8, rows, "latent sizes by the estimator's k", done)


EXPERIMENT = Experiment(jobs, write)

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
