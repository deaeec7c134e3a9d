"""FONDUE's Table 6: the latent sizes of fully connected VAEs."""

from experiments.fondue_paper import searches
from experiments.lab import runner
from experiments.lab.jobs import Job
from experiments.lab.runner import Done, Experiment, Lab


def jobs(lab: Lab) -> list[Job]:
    return [*searches.searches(lab, "fc")]


def write(lab: Lab, done: Done) -> None:
    rows = [searches.row(lab, name, done) for name in searches.datasets(lab)]
    searches.write_table(lab, 6, rows, "latent sizes of fully connected VAEs", done)


EXPERIMENT = Experiment(jobs, write)

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
