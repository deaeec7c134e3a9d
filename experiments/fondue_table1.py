"""FONDUE's Table 1: the latent sizes of convolutional VAEs. Our `single` is put beside it."""

from absl import flags

from experiments.fondue_paper import searches
from experiments.lab import runner
from experiments.lab.jobs import Job
from experiments.lab.runner import Done, Experiment, Lab

_ARCHITECTURE = flags.DEFINE_enum(
    "architecture", "conv", ["conv", "conv_2x2"], "The paper's kernels, or those of its code."
)


def jobs(lab: Lab) -> list[Job]:
    network = _ARCHITECTURE.value
    return [*searches.searches(lab, network), *searches.searches(lab, network, "single")]


def write(lab: Lab, done: Done) -> None:
    by_method = [[each for each in done if each[0].method == name] for name in ("fondue", "single")]
    rows = []
    for name in searches.datasets(lab):
        row, single = (searches.row(lab, name, each) for each in by_method)
        ours = {"mean": "latent_dim_mean", "seconds": "seconds", "status": "status"}
        rows.append(row | {f"single_{column}": single[key] for column, key in ours.items()})
    title = f"latent sizes of {_ARCHITECTURE.value}, by Algorithm 1 and by single"
    searches.write_table(lab, 1, rows, title, done)


EXPERIMENT = Experiment(jobs, write)

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
