"""The paper's models. Each is trained once, and measured for every table and figure."""

import dataclasses
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import numpy as np

import fondue_tf
from experiments.lab.jobs import PaperJob, Stopwatch, folder_name
from experiments.lab.runner import Lab
from experiments.lab.scales import EPOCH_STEPS, Scale
from experiments.lab.sources import Source
from experiments.lab.training import Training
from fondue_tf import ModelConfig, Progress, TrainConfig
from fondue_tf.dimension import MLE, Neighbors, TwoNN, nearest_neighbors

PRESET = "fondue_paper"
NETWORK = "conv_2x2"  # the preset's
NEIGHBORS = (3, 5, 10, 20)
LATENTS = ("mean", "variance", "sampled")
TYPES = ("active", "mixed", "passive")
WATCHED = 10  # the size whose layers Figure 4 follows through training
SEARCH_EPOCHS = (1, 2, 5)  # those of Table 7, which include Table 1's

# Where the count of a shared Adam starts, for every model of a search but the first. The authors'
# depends on the order of the sizes. With one count the searches can share models, and at the
# paper's steps the bias correction differs from theirs by 3% at most.
LATE_START = 10_000

# The paper's Table 2 and section 4.3, with which a caption compares the settings that were used.
PUBLISHED = {
    "batch_size": 64,
    "learning_rate": 1e-4,
    "adam_epsilon": 1e-8,
    "likelihood": "bernoulli",
    "threshold": 0.2,
    "shared_adam": True,
}

_WATCHED_EPOCHS = (1, 2, 4)
# The paper's Table 5, with the average and the divisor of its authors' code.
_MLE: dict[str, Any] = {"average": "inverse", "correction": 2, "anchor_fraction": 0.8, "repeats": 5}


def mle(k: int = 20, seed: int = 0) -> MLE:
    """Make the estimator of the paper's Table 5, with its authors' divisor of k − 2."""
    return MLE(k, seed=seed, **_MLE)


def estimating(scale: Scale) -> dict[str, Any]:
    """Return the settings with which dimensions are estimated."""
    own = {"samples": scale.samples, "neighbors": "/".join(map(str, NEIGHBORS))}
    return own | {f"mle_{name}": value for name, value in _MLE.items()}


def by_k(name: str, neighbors: Neighbors, seed: int) -> dict[str, float]:
    """Estimate a dimension with each of the paper's k."""
    return {f"{name}_k{k}": mle(k, seed).fit(neighbors).dimension_ for k in NEIGHBORS}


def probed(source: Source, count: int, seed: int) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the distinct ones of `count` random images, and their labels if there are any."""
    data = source.typical
    rows = np.sort(np.random.default_rng(seed).permutation(len(data))[:count])
    rows = np.sort(list({data.inputs[row].tobytes(): row for row in rows}.values()))
    classes = source.classes()
    return np.asarray(data.inputs[rows]), None if classes is None else classes[rows]


@dataclass(frozen=True)
class Dimensions(PaperJob):
    """Applies every estimator to the images on which one seed's models are measured."""

    seed: int

    kept_in = "fondue_figure1"
    kind = "estimates of the data's dimension"

    @property
    def name(self) -> str:
        return f"{self.source.key}-dimensions-seed{self.seed}"

    @property
    def trainings(self) -> int:
        return 0

    def settings(self) -> dict[str, Any]:
        return estimating(self.scale) | {"seed": self.seed}

    def measure(self, folder: Path, progress: Progress) -> dict[str, Any]:
        images, _ = probed(self.source, self.scale.samples, self.seed)
        neighbors = nearest_neighbors(images, max(NEIGHBORS))
        return by_k("mle", neighbors, self.seed) | {"twonn": TwoNN().fit(neighbors).dimension_}


@dataclass(frozen=True)
class Model(PaperJob):
    """Trains a model to some step, going on from its shorter training, and measures it.

    Attributes:
        in_full: Whether it is one of the figures' long trainings, whose layers are measured too.
    """

    architecture: str
    size: int
    seed: int
    steps: int
    adam_start: int = 0
    covariance: str = "diagonal"
    beta: float = 1.0
    in_full: bool = False

    kept_in = "fondue_models"

    @property
    def stem(self) -> str:
        """Its name, without the steps."""
        kind = "autoencoder" if self.covariance == "none" else f"beta{self.beta:g}"
        kind += "-shared" * bool(self.adam_start) + "-full" * self.in_full
        return f"{self.source.key}-{self.architecture}-{kind}-size{self.size}-seed{self.seed}"

    @property
    def name(self) -> str:
        return f"{self.stem}-steps{self.steps}"

    @property
    def published(self) -> Mapping[str, Any]:
        return PUBLISHED

    @property
    def training(self) -> Training:
        model = ModelConfig(
            latent_dim=self.size,
            architecture=self.architecture,
            covariance=self.covariance,
            beta=self.beta,
            hidden_units=self.scale.hidden_units,
        )
        adam = TrainConfig(
            steps=self.steps, learning_rate=self.scale.learning_rate, adam_start=self.adam_start
        )
        return Training(PRESET, model, adam, self.seed)

    def settings(self) -> dict[str, Any]:
        layers = {"layer_samples": self.scale.layer_samples} if self.in_full else {}
        return self.training.settings() | estimating(self.scale) | layers

    def run_dir(self, runs: Path) -> Path:
        """Return the folder of its weights, which the same model at other steps shares."""
        shared = self.spelled(self.settings() | {"steps": None})
        return runs / "models" / folder_name(self.stem, shared)

    def stages(self) -> list["Model"]:
        """List the same model at each earlier step that a table or a figure may need."""
        scale, name, steps = self.scale, self.source.name, []
        is_plain = (self.architecture, self.covariance, self.beta) == (NETWORK, "diagonal", 1)
        if is_plain and not self.in_full:
            steps = [scale.steps_for(name, epochs) for epochs in SEARCH_EPOCHS]
        elif is_plain and self.size == WATCHED:
            epoch = min(EPOCH_STEPS[name], scale.train_steps // (2 * _WATCHED_EPOCHS[-1]))
            steps = [count * epoch for count in _WATCHED_EPOCHS]
        return [dataclasses.replace(self, steps=each) for each in steps if each < self.steps]

    def run(self, runs: Path, progress: Progress) -> dict[str, Any]:
        if found := self.saved(runs):
            return found
        # A training can't go back, so its earlier stages are measured on the way.
        for stage in self.stages():
            stage.run(runs, progress)
        (runs / "models").mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(f"{self.run_dir(runs)}.lock"):  # Two searches may ask.
            return super().run(runs, progress)

    def measure(self, folder: Path, progress: Progress) -> dict[str, Any]:
        watch, scale = Stopwatch(progress), self.scale
        trained = self.training.run(self.source.data, self.run_dir(folder.parent), watch)
        model, (images, labels) = trained.model, probed(self.source, scale.samples, self.seed)
        f1 = None if labels is None else fondue_tf.evaluation.downstream_f1(model, images, labels)
        measured = {"reconstruction": trained.reconstruction, "kl": trained.kl, "macro_f1": f1}
        if self.covariance != "none":
            measured |= self._latents(model, images)
        return measured | watch.seconds(self.steps)

    def _latents(self, model: "fondue_tf.VAE", images: np.ndarray) -> dict[str, Any]:
        seed, used = self.seed, fondue_tf.evaluate(model, images, repeats=1, importance_samples=0)
        measured: dict[str, Any] = {"informative_dim": used.informative_dim, **used.variable_types}
        for name in ("mean", "sampled"):
            latents = model.encode(images, sampled=name == "sampled", seed=seed)
            if len(np.unique(latents, axis=0)) > max(NEIGHBORS):
                measured |= by_k(name, nearest_neighbors(latents, max(NEIGHBORS)), seed)
            else:  # The model has collapsed to a few points.
                measured |= {f"{name}_k{k}": 0.0 for k in NEIGHBORS}
        is_whole = self.in_full and self.architecture == NETWORK
        layers = fondue_tf.evaluation.layer_dimensions(
            model,
            images,
            layers=None if is_whole else ["variance"],
            estimator=mle(seed=seed),
            max_samples=self.scale.layer_samples if is_whole else len(images),
        )
        measured["variance_k20"] = layers["variance"]
        return measured | {f"layer {name}": each for name, each in layers.items() if is_whole}


def models(
    lab: Lab,
    sizes: Collection[int] = (),
    names: tuple[str, ...] = (),
    architecture: str = NETWORK,
    **kind: Any,
) -> list[Model]:
    """Make a long training for each dataset, size and seed, by default at the scale's sizes."""
    scale = lab.scale
    return [
        Model(source, scale, architecture, size, seed, scale.train_steps, in_full=True, **kind)
        for source in lab.sources(names or lab.fondue_datasets)
        for seed in lab.seeds  # Models of one seed train on the same rows, which stay on a GPU.
        for size in sizes or scale.sizes[source.name]
    ]
