"""The answer of `single` under two rankings of one wide model's latents."""

import functools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import fondue_tf
from experiments.studies.searches import CaseJob
from fondue_tf import ModelConfig, Progress, TrainConfig
from fondue_tf.sweeps import remember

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
        data = fondue_tf.load_data(self.load())
        rows = data.whole().sample(MAX_SAMPLES, self.seed).distinct()
        dimension = fondue_tf.intrinsic_dimension(data, estimator="mle", seed=self.seed)

        def judged(steps: int) -> dict[str, Any]:
            model = fondue_tf.train(
                ModelConfig(math.ceil(max(3 * dimension, dimension + 8)), architecture="mlp"),
                data,
                training=TrainConfig(steps=steps),
                seed=self.seed,
                run_dir=folder / "train",
                progress=progress,
            ).model
            mean, sampled = model.encode(rows), model.encode(rows, sampled=True, seed=self.seed)
            measured = fondue_tf.evaluate(model, rows, repeats=1, importance_samples=0)
            kl, moved = np.array(measured.latent_kl), sensitivity(model, mean[:_MOVED_ROWS])
            return {
                "steps": steps,
                "by_kl": _answer(mean, sampled, kl, dimension),
                "by_sensitivity": _answer(mean, sampled, moved, dimension),
                "in_use": measured.informative_dim,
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
