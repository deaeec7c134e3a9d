"""The paper's models: each covariance, at each latent size and rank."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

import fondue_tf
from experiments.lab.jobs import PaperJob
from experiments.lab.runner import Lab
from experiments.lab.scales import EMBEDDED
from fondue_tf import FondueError, ModelConfig, Progress, TrainConfig

SHOWN = 16
GRID = "grid.npy"  # the first test images, and their stochastic reconstructions

_HIDDEN_UNITS = {"mnist": 500, "cifar10": 750, "flowers102": 1000, EMBEDDED: 500}


def label(covariance: str, rank: float | None) -> str:
    """Name a covariance and its rank, as in `rp 10%`."""
    return f"{covariance} {rank:.0%}" if rank else covariance


@dataclass(frozen=True)
class Setting(PaperJob):
    """A cell of the paper's tables. `rank` is a fraction of the size, for the projected kinds."""

    size: int
    covariance: str
    rank: float | None

    @property
    def name(self) -> str:
        rank = f"{self.rank:g}" if self.rank else ""
        return f"{self.source.key}-rp_conv-{self.covariance}{rank}-size{self.size}"

    @property
    def label(self) -> str:
        return label(self.covariance, self.rank)

    @property
    def hidden_units(self) -> int:
        return self.scale.hidden_units or _HIDDEN_UNITS[self.source.name]


@dataclass(frozen=True)
class Model(Setting):
    """Trains one model, as in the paper, and evaluates it with five paired Monte Carlo repeats."""

    def measure(self, folder: Path, progress: Progress) -> dict[str, Any]:
        scale, data = self.scale, self.source.data
        steps = scale.rp_steps_for(self.source.name)
        trained = fondue_tf.train(
            ModelConfig(
                latent_dim=self.size,
                covariance=self.covariance,
                rank=self.rank,
                hidden_units=self.hidden_units,
            ),
            data,
            preset="rp_paper",
            training=TrainConfig(steps=steps, learning_rate=scale.learning_rate),
            run_dir=folder,
            progress=progress,
        )
        if trained.status != "ok":
            raise FondueError(f"The training diverged at step {trained.train_steps:,}.")
        model, test = trained.model, data.split(0)[1]
        shown = test.sample(SHOWN, 0)
        redrawn = model.decode(model.encode(shown, sampled=True))
        pair = np.stack([shown.read(), redrawn])
        np.save(folder / GRID, pair / pair[0].max())
        return losses(model, test, *scale.likelihood) | {"train_steps": trained.train_steps}


def losses(model: "fondue_tf.VAE", test: Any, rows: int, samples: int) -> dict[str, Any]:
    """Measure the loss on every test row, and the log-likelihood of some, by both proposals."""
    measured = fondue_tf.evaluate(model, test, importance_samples=0).to_dict()
    for key, proposal in (("log_likelihood", "posterior"), ("prior_log_likelihood", "prior")):
        measured[key] = fondue_tf.evaluate(
            model, test, repeats=1, importance_samples=samples, proposal=proposal, max_samples=rows
        ).log_likelihood
    return measured


S = TypeVar("S", bound=Setting)


def kinds(lab: Lab) -> list[tuple[str, float | None]]:
    """List each covariance and rank: the rows of the paper's tables, and then ours."""
    projected = [(name, rank) for name in ("rp", "rp_diagonal") for rank in lab.scale.ranks]
    return [("full", None), ("diagonal", None), *projected]


def settings(lab: Lab, job: type[S], *names: str) -> list[S]:
    """Make a job for each cell of these datasets' tables."""
    return [
        job(source, lab.scale, size, *kind)
        for source in lab.sources(names)
        for size in lab.scale.rp_sizes[source.name]
        for kind in kinds(lab)
    ]
