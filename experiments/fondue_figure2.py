"""FONDUE's Figure 2: the dimension of the mean, variance and sampled representations."""

from experiments.fondue_paper import figures
from experiments.lab import runner
from experiments.lab.jobs import Job
from experiments.lab.runner import Done, Experiment, Lab


def jobs(lab: Lab) -> list[Job]:
    return [*figures.drawn(lab)]


def write(lab: Lab, done: Done) -> None:
    figures.write(lab, 2, "the latent representations", done, figures.dimensions)


EXPERIMENT = Experiment(jobs, write)

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
