"""FONDUE's Figure 4: the dimension of each layer as a model of 10 latents trains."""

from matplotlib.axes import Axes

from experiments.fondue_paper import figures
from experiments.fondue_paper.models import WATCHED, models
from experiments.lab import runner
from experiments.lab.jobs import Job
from experiments.lab.runner import Done, Experiment, Lab


def jobs(lab: Lab) -> list[Job]:
    return [stage for job in models(lab, [WATCHED]) for stage in (*job.stages(), job)]


def _stages(axes: Axes, done: Done) -> None:
    figures.layers(axes, [(f"{job.steps:,} steps", result) for job, result in done])


def write(lab: Lab, done: Done) -> None:
    figures.write(lab, 4, f"the layers of a VAE of {WATCHED} latents", done, _stages)


EXPERIMENT = Experiment(jobs, write)

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
