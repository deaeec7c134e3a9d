"""FONDUE's Figure 3: active, mixed and passive latents, by latent size."""

from experiments.fondue_paper import figures
from experiments.lab import runner
from experiments.lab.jobs import Job
from experiments.lab.runner import Done, Experiment, Lab


def jobs(lab: Lab) -> list[Job]:
    return [*figures.drawn(lab)]


def write(lab: Lab, done: Done) -> None:
    figures.write(lab, 3, "the types of the latents", done, figures.types)


EXPERIMENT = Experiment(jobs, write)

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
