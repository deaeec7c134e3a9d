"""FONDUE's Figure 7: the reconstruction and F1 of VAEs by latent size, with Table 1's answer."""

from experiments.fondue_paper import figures
from experiments.lab import runner
from experiments.lab.jobs import Job
from experiments.lab.runner import Done, Experiment, Lab


def jobs(lab: Lab) -> list[Job]:
    return [*figures.drawn(lab, marked=True)]


def write(lab: Lab, done: Done) -> None:
    figures.write(lab, 7, "VAEs", done, *map(figures.by_size, ("reconstruction", "macro_f1")))


EXPERIMENT = Experiment(jobs, write)

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
