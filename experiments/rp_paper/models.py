"""The paper's models: each covariance, at each latent size and rank."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from absl import app, flags

import fondue_tf
from experiments.lab.jobs import PaperJob, Stopwatch
from experiments.lab.runner import Lab
from experiments.lab.scales import EMBEDDED
from experiments.lab.training import Training
from fondue_tf import ModelConfig, Progress, TrainConfig

_SIZES = flags.DEFINE_list("sizes", None, "Only these latent sizes J.")
_RANKS = flags.DEFINE_list("ranks", None, "Only these ranks, as fractions of J.")
_COVARIANCES = flags.DEFINE_list("covariances", None, "Only these covariances.")
_RP_DIAGONAL = flags.DEFINE_boolean("rp_diagonal", False, "Add our variant, at each rank.")
_TRIANGLE = flags.DEFINE_enum(
    "triangle", "free", ["free", "plain", "scaled"], "The paper's, or one of ours."
)

SHOWN = 16
GRID = "grid.npy"  # the first test images, and their stochastic reconstructions

_HIDDEN_UNITS = {"mnist": 500, "cifar10": 750, "flowers102": 1000, EMBEDDED: 500}
_TABLES = {
    "mnist": "rp_table2",
    "cifar10": "rp_table3",
    "flowers102": "rp_table4",
}  # 4 has 5's terms
_PUBLISHED = {"batch_size": 100, "learning_rate": 3e-5, "weight_decay": 1e-6}  # its section 4
_LOSSES = ("loss", "loss_sd", "reconstruction", "kl", "is_bound")


def label(covariance: str, rank: float | None) -> str:
    """Name a covariance and its rank, as in `rp 10%`."""
    return f"{covariance} {rank:.0%}" if rank else covariance


@dataclass(frozen=True)
class Setting(PaperJob):
    """A cell of the paper's tables. `rank` is a fraction of the size, for the projected kinds."""

    latent_dim: int
    covariance: str
    rank: float | None
    triangle: str

    @property
    def name(self) -> str:
        rank = f"{self.rank:g}" if self.rank else ""
        kind = self.covariance + rank + f"-{self.triangle}" * (self.triangle != "plain")
        return f"{self.source.key}-rp_conv-{kind}-size{self.latent_dim}"

    @property
    def label(self) -> str:
        return label(self.covariance, self.rank)

    @property
    def hidden_units(self) -> int:
        return self.scale.hidden_units or _HIDDEN_UNITS[self.source.name]

    @property
    def n(self) -> int:
        """The rank as a count. It is J for the kinds that aren't projected."""
        return max(round((self.rank or 1) * self.latent_dim), 1)

    @property
    def published(self) -> Mapping[str, Any]:
        has_triangle = self.covariance in ("full", "rp")
        return _PUBLISHED | ({"triangle": "free"} if has_triangle else {})


@dataclass(frozen=True)
class Model(Setting):
    """Trains one model, as in the paper, and evaluates it with five paired Monte Carlo repeats.

    Attributes:
        stopped_at: The steps to train for, in place of the scale's.
    """

    stopped_at: int | None = None

    @property
    def name(self) -> str:
        return f"{super().name}-steps{self.stopped_at}" if self.stopped_at else super().name

    @property
    def kept_in(self) -> str:  # type: ignore[override]
        return "rp_by_size" if self.stopped_at else _TABLES.get(self.source.name, "")

    @property
    def training(self) -> Training:
        model = ModelConfig(
            latent_dim=self.latent_dim,
            covariance=self.covariance,
            rank=self.rank,
            hidden_units=self.hidden_units,
            triangle=self.triangle,
        )
        steps = self.stopped_at or self.scale.rp_steps_for(self.source.name)
        adam = TrainConfig(steps=steps, learning_rate=self.scale.learning_rate)
        return Training("rp_paper", model, adam)

    def settings(self) -> dict[str, Any]:
        rows, samples = self.scale.likelihood
        return self.training.settings() | {"likelihood_rows": rows, "importance_samples": samples}

    def labels(self) -> dict[str, Any]:
        return {name: value for name, value in super().labels().items() if name != "stopped_at"}

    def measure(self, folder: Path, progress: Progress) -> dict[str, Any]:
        watch = Stopwatch(progress)
        test = self.source.test  # before the training, since data without one is refused
        trained = self.training.run(self.source.data, folder, watch)
        model, shown = trained.model, np.array(test.inputs[:SHOWN])
        redrawn = model.decode(model.encode(shown, sampled=True))
        pair = np.stack([shown, redrawn])
        np.save(folder / GRID, pair / pair[0].max())
        measured = losses(model, test, *self.scale.likelihood)
        return measured | {"train_steps": trained.train_steps} | watch.seconds(trained.train_steps)


def losses(model: "fondue_tf.VAE", test: Any, rows: int, samples: int) -> dict[str, Any]:
    """Measure the loss on every test row, and the log-likelihood of some, by both proposals."""
    whole = fondue_tf.evaluate(model, test, importance_samples=0)
    measured = {key: getattr(whole, key) for key in _LOSSES}
    for key, proposal in (("log_likelihood", "posterior"), ("prior_log_likelihood", "prior")):
        measured[key] = fondue_tf.evaluate(
            model, test, repeats=1, importance_samples=samples, proposal=proposal, max_samples=rows
        ).log_likelihood
    return measured


S = TypeVar("S", bound=Setting)


def kinds(lab: Lab) -> list[tuple[str, float | None]]:
    """List each covariance and rank: the rows of the paper's tables, and ours if asked for."""
    offered = ["full", "diagonal", "rp", *["rp_diagonal"] * _RP_DIAGONAL.value]
    names = _among("covariances", _COVARIANCES.value, offered)
    ranks = _among("ranks", _RANKS.value, lab.scale.ranks)
    return [(name, rank) for name in names for rank in (ranks if "rp" in name else [None])]


def sizes(lab: Lab, dataset: str) -> list[int]:
    """List the latent sizes of a dataset's table."""
    return _among("sizes", _SIZES.value, lab.scale.rp_sizes[dataset])


def _among(flag: str, asked: list[str] | None, offered: Sequence[Any]) -> list[Any]:
    by_text = {str(each).removesuffix(".0"): each for each in offered}
    if set(asked or ()) - set(by_text):
        raise app.UsageError(f"At this scale, --{flag} must be among {','.join(by_text)}.")
    return [by_text[text] for text in asked or by_text]


def _triangle(covariance: str) -> str:
    """Choose the triangle. Where it makes no difference it is `plain`, so that rows are shared."""
    asked = _TRIANGLE.value
    is_moot = covariance == "diagonal" or (covariance, asked) == ("rp_diagonal", "free")
    return "plain" if is_moot else asked


def settings(lab: Lab, job: type[S], *names: str) -> list[S]:
    """Make a job for each cell of these datasets' tables."""
    return [
        job(source, lab.scale, size, name, rank, _triangle(name))
        for source in lab.sources(names)
        for size in sizes(lab, source.name)
        for name, rank in kinds(lab)
    ]
