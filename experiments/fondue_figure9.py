"""FONDUE's Figure 9: Figure 2 for fully connected VAEs, with Table 6's answer."""

from experiments.fondue_paper import figures
from experiments.lab import runner
from experiments.lab.jobs import Job
from experiments.lab.runner import Done, Experiment, Lab


def jobs(lab: Lab) -> list[Job]:
    return [*figures.drawn(lab, "fc", marked=True)]


def write(lab: Lab, done: Done) -> None:
    figures.write(lab, 9, "fully connected VAEs", done, figures.dimensions)


EXPERIMENT = Experiment(jobs, write)

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
