"""FONDUE's Figure 13: the dimension of each layer by latent size, and in a collapsed model."""

from typing import Any

from matplotlib.axes import Axes

from experiments.fondue_paper import figures
from experiments.fondue_paper.models import WATCHED, models
from experiments.lab import runner
from experiments.lab.jobs import Job
from experiments.lab.runner import Done, Experiment, Lab


def jobs(lab: Lab) -> list[Job]:
    return [*models(lab), *models(lab, [WATCHED], ("dsprites",), beta=20.0)]


def _sizes(axes: Axes, done: Done) -> None:
    figures.layers(axes, [(f"{job.size} latents", result) for job, result in done])


def _title(job: Any) -> str:
    return job.source.name + (f", β = {job.beta:g}" if job.beta != 1 else "")


def write(lab: Lab, done: Done) -> None:
    figures.write(lab, 13, "the layers of trained VAEs", done, _sizes, column=_title)


EXPERIMENT = Experiment(jobs, write)

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
