"""FONDUE's Figure 4: the dimension of each layer as a model of 10 latents trains."""

from matplotlib.axes import Axes

from experiments.fondue_paper import figures
from experiments.fondue_paper.models import WATCHED, models
from experiments.lab import runner
from experiments.lab.jobs import Job
from experiments.lab.runner import Done, Experiment, Lab


def jobs(lab: Lab) -> list[Job]:
    return [*models(lab, [WATCHED])]


def _stages(axes: Axes, done: Done) -> None:
    stages = [stage for _, result in done for stage in result["stages"].items()]
    figures.layers(axes, [(f"{int(steps):,} steps", layers) for steps, layers in stages])


def write(lab: Lab, done: Done) -> None:
    figures.write(lab, 4, f"the layers of a VAE of {WATCHED} latents", done, _stages)


EXPERIMENT = Experiment(jobs, write)

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
