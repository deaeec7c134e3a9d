"""FONDUE's Table 1: the latent sizes of convolutional VAEs."""

from absl import flags

from experiments.fondue_paper import searches
from experiments.fondue_paper.models import NETWORK
from experiments.lab import runner
from experiments.lab.jobs import Job
from experiments.lab.runner import Done, Experiment, Lab

_ARCHITECTURE = flags.DEFINE_enum(
    "architecture", NETWORK, [NETWORK, "conv"], "The kernels of the authors' code, or of Table 3."
)


def jobs(lab: Lab) -> list[Job]:
    return [*searches.searches(lab, _ARCHITECTURE.value)]


def write(lab: Lab, done: Done) -> None:
    rows = [searches.row(lab, name, done) for name in searches.datasets(lab)]
    searches.write_table(lab, 1, rows, f"latent sizes of {_ARCHITECTURE.value} VAEs", done)


EXPERIMENT = Experiment(jobs, write)

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
