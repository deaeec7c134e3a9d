"""The random-projection paper's Figures 8 to 16: test images, and each covariance's redrawing."""

from experiments.lab import runner
from experiments.lab.jobs import Job
from experiments.lab.runner import Done, Experiment, Lab
from experiments.lab.scales import RP_DATASETS
from experiments.rp_paper import grids
from experiments.rp_paper.models import Model, settings


def jobs(lab: Lab) -> list[Job]:
    return [*settings(lab, Model, *RP_DATASETS)]


def write(lab: Lab, done: Done) -> None:
    title = "Random projections, Figures 8 to 16: stochastic reconstructions"
    grids.write(lab, "rp_grids", title, done)


EXPERIMENT = Experiment(jobs, write)

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
