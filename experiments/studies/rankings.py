"""The answer of `single` under two rankings of one wide model's latents."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import fondue_tf
from experiments.lab.jobs import remember
from experiments.studies.searches import CaseJob
from fondue_tf import ModelConfig, Progress, TrainConfig

MAX_SAMPLES = 10_000

if TYPE_CHECKING:
    from fondue_tf import VAE

LENGTHS = (1_000, 2_000, 4_000, 8_000)

_MOVED_ROWS = 200


@dataclass(frozen=True)
class Rankings(CaseJob):
    """A model as wide as that of `single`, judged at each of `LENGTHS`."""

    seed: int

    @property
    def name(self) -> str:
        return f"{self.key}-rankings-seed{self.seed}"

    def measure(self, folder: Path, progress: Progress) -> dict[str, Any]:
        from fondue_tf.dimension import latent_statistics
        from fondue_tf.evaluation.latents import represent
        from fondue_tf.search.methods.single import first_width

        data = fondue_tf.load_data(self.load())
        rows = data.whole().sample(MAX_SAMPLES, self.seed).distinct()
        dimension = fondue_tf.intrinsic_dimension(data, seed=self.seed)

        def judged(steps: int) -> dict[str, Any]:
            model = fondue_tf.train(
                ModelConfig(first_width(dimension), architecture="mlp"),
                data,
                training=TrainConfig(steps=steps),
                seed=self.seed,
                run_dir=folder / "train",
                progress=progress,
            ).model
            mean, variance, sampled = represent(model, rows, self.seed)
            kl, moved = (
                latent_statistics.latent_kl(mean, variance),
                sensitivity(model, mean[:_MOVED_ROWS]),
            )
            return {
                "steps": steps,
                "by_kl": _answer(mean, sampled, kl, dimension),
                "by_sensitivity": _answer(mean, sampled, moved, dimension),
                "in_use": latent_statistics.informative_dim(kl),
            }

        # One training goes on from length to length, so a rerun mustn't ask for an earlier one.
        found = [remember(folder / f"{n}.json", functools.partial(judged, n)) for n in LENGTHS]
        return {"lengths": found}


def sensitivity(model: "VAE", latents: np.ndarray) -> np.ndarray:
    """The mean square by which the decoding moves when a latent moves by the prior's deviation."""
    still, moves = model.expected(latents), np.eye(model.latent_dim)
    return np.array([np.mean((model.expected(latents + move) - still) ** 2) for move in moves])


def _answer(mean: np.ndarray, sampled: np.ndarray, score: np.ndarray, dimension: float) -> Any:
    order = np.argsort(-score)
    return fondue_tf.search_with(
        lambda size: (mean[:, order[:size]], sampled[:, order[:size]]),
        dimension,
        max_dim=len(order),
    ).latent_dim
