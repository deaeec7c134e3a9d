"""The fully trained models of the paper's figures."""

import functools
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import fondue_tf
from experiments.fondue_paper.searches import PRESET, mle
from experiments.lab.jobs import PaperJob
from experiments.lab.runner import Lab
from experiments.lab.scales import EMBEDDED, EPOCH_STEPS, FONDUE_DATASETS
from fondue_tf import FondueError, ModelConfig, Progress, TrainConfig
from fondue_tf.sweeps import remember

LATENTS = ("mean", "variance", "sampled")
WATCHED = 10  # the size whose layers Figure 4 follows through training

_STAGES = (1, 2, 4)  # epochs


@dataclass(frozen=True)
class Model(PaperJob):
    """Trains one model, and measures it for every figure that it appears in."""

    size: int
    seed: int
    architecture: str = "conv"
    covariance: str = "diagonal"
    beta: float = 1.0

    @property
    def name(self) -> str:
        kind = "autoencoder" if self.covariance == "none" else f"beta{self.beta:g}"
        return f"{self.source.key}-{self.architecture}-{kind}-size{self.size}-seed{self.seed}"

    def measure(self, folder: Path, progress: Progress) -> dict[str, Any]:
        def layers_at(steps: int) -> dict[str, float]:
            return self._layers(self._trained(steps, folder, progress))

        # A training is taken further from each stage, so a kill loses none of them.
        stages = {
            steps: remember(folder / f"layers-{steps}.json", functools.partial(layers_at, steps))
            for steps in self._early_steps()
        }
        model = self._trained(self.scale.train_steps, folder, progress)
        held_out = self.source.data.split(self.seed)[1]
        measured = fondue_tf.evaluate(model, held_out, importance_samples=0, max_samples=10_000)
        layers = self._layers(model)
        return measured.to_dict() | {
            "layers": layers,
            "stages": stages | {self.scale.train_steps: layers},
            "macro_f1": self._f1(model, held_out),
        }

    def _early_steps(self) -> list[int]:
        kind = self.size, self.architecture, self.covariance, self.beta
        if kind != (WATCHED, "conv", "diagonal", 1):
            return []
        epoch = min(EPOCH_STEPS[self.source.name], self.scale.train_steps // (2 * _STAGES[-1]))
        return [count * epoch for count in _STAGES]

    def _trained(self, steps: int, folder: Path, progress: Progress) -> "fondue_tf.VAE":
        result = fondue_tf.train(
            ModelConfig(
                latent_dim=self.size,
                architecture=self.architecture,
                covariance=self.covariance,
                beta=self.beta,
                hidden_units=self.scale.hidden_units,
            ),
            self.source.data,
            preset=PRESET,
            training=TrainConfig(steps=steps, learning_rate=self.scale.learning_rate),
            seed=self.seed,
            run_dir=folder,
            progress=progress,
        )
        if result.status != "ok":
            raise FondueError(f"The training diverged at step {result.train_steps:,}.")
        return result.model

    def _layers(self, model: "fondue_tf.VAE") -> dict[str, float]:
        if self.covariance == "none":
            return {}
        return fondue_tf.evaluation.layer_dimensions(
            model,
            self.source.typical,
            layers=None if self.architecture == "conv" else LATENTS,
            estimator=mle(),
            max_samples=self.scale.layer_samples,
        )

    def _f1(self, model: "fondue_tf.VAE", held_out: Any) -> float | None:
        labels = held_out.data.labels
        if labels is None:
            return None
        if self.source.name == "dsprites" and labels.ndim == 2:  # A file has all five factors.
            labels = labels[:, 0]
        if self.source.name == EMBEDDED:  # Its factors are continuous: tell left from right.
            labels = labels[:, 0] > np.median(labels[:, 0])
        return fondue_tf.evaluation.downstream_f1(model, held_out, labels)


def models(
    lab: Lab,
    sizes: Collection[int] = (),
    names: tuple[str, ...] = FONDUE_DATASETS,
    **kind: Any,
) -> list[Model]:
    """Make a model for each dataset, size and seed, by default at the scale's sizes."""
    return [
        Model(source, lab.scale, size, seed, **kind)
        for source in lab.sources(names)
        for size in sizes or lab.scale.sizes[source.name]
        for seed in lab.seeds
    ]
