"""FONDUE's Figure 10: the reconstruction and KL of fully connected VAEs, by latent size."""

from experiments.fondue_paper import figures
from experiments.lab import runner
from experiments.lab.jobs import Job
from experiments.lab.runner import Done, Experiment, Lab


def jobs(lab: Lab) -> list[Job]:
    return [*figures.drawn(lab, "fc", marked=True)]


def write(lab: Lab, done: Done) -> None:
    figures.write(
        lab, 10, "fully connected VAEs", done, *map(figures.by_size, ("reconstruction", "kl"))
    )


EXPERIMENT = Experiment(jobs, write)

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
