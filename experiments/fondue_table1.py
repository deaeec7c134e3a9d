"""FONDUE's Table 1: the latent sizes of convolutional VAEs. Our `single` is put beside it."""

from experiments.fondue_paper import searches
from experiments.lab import runner
from experiments.lab.jobs import Job
from experiments.lab.runner import Done, Experiment, Lab


def jobs(lab: Lab) -> list[Job]:
    return [*searches.searches(lab), *searches.searches(lab, method="single")]


def write(lab: Lab, done: Done) -> None:
    by_method = [[each for each in done if each[0].method == name] for name in ("fondue", "single")]
    rows = []
    for name in searches.datasets(lab):
        row, single = (searches.row(lab, name, each) for each in by_method)
        ours = {"mean": "latent_dim_mean", "seconds": "seconds", "status": "status"}
        rows.append(row | {f"single_{column}": single[key] for column, key in ours.items()})
    searches.write_table(lab, 1, rows, "latent sizes, by Algorithm 1 and by single", done)


EXPERIMENT = Experiment(jobs, write)

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
