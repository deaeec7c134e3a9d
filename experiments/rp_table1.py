"""The random-projection paper's Table 1: the parameters of each covariance, for one datum."""

import pandas as pd

import fondue_tf
from experiments.lab import runner, writing
from experiments.lab.runner import Done, Experiment, Lab
from experiments.rp_paper.models import kinds
from experiments.rp_paper.steps import covariance_of

_SIZE = 100


def _parameters(name: str, rank: float | None) -> int:
    """Counted in a model with one feature, where each has a weight and a bias."""
    covariance = covariance_of(name, rank)
    return (
        fondue_tf.VAE(1, _SIZE, covariance=covariance, hidden_units=1).covariance.count_params()
        // 2
    )


def write(lab: Lab, done: Done) -> None:
    rows = [
        {"covariance": name, "J": _SIZE, "n": rank and round(rank * _SIZE)}
        | {"parameters": _parameters(name, rank)}
        for name, rank in kinds(lab)
    ]
    table = writing.with_published(pd.DataFrame(rows), "rp_table1", "parameters")
    caption = "Random projections, Table 1: parameters for each datum, counted in the models"
    lab.table("rp_table1", table, lab.caption(caption, done))


EXPERIMENT = Experiment(lambda lab: [], write)

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
