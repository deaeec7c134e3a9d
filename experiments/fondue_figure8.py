"""FONDUE's Figure 8: Figure 7 for deterministic autoencoders."""

from experiments.fondue_paper import figures, searches
from experiments.fondue_paper.models import models
from experiments.lab import runner
from experiments.lab.jobs import Job
from experiments.lab.runner import Done, Experiment, Lab


def jobs(lab: Lab) -> list[Job]:
    return [*models(lab, covariance="none"), *searches.searches(lab)]


def write(lab: Lab, done: Done) -> None:
    figures.write(
        lab, 8, "autoencoders", done, *map(figures.by_size, ("reconstruction", "macro_f1"))
    )


EXPERIMENT = Experiment(jobs, write)

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
