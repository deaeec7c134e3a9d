"""FONDUE's Figure 11: Figure 3 for fully connected VAEs."""

from experiments.fondue_paper import figures
from experiments.lab import runner
from experiments.lab.jobs import Job
from experiments.lab.runner import Done, Experiment, Lab


def jobs(lab: Lab) -> list[Job]:
    return [*figures.drawn(lab, "fc")]


def write(lab: Lab, done: Done) -> None:
    figures.write(lab, 11, "fully connected VAEs", done, figures.types)


EXPERIMENT = Experiment(jobs, write)

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
