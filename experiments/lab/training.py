"""A training, described once, so that what is recorded of it is what was run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fondue_tf
from fondue_tf import Dataset, FondueError, ModelConfig, Progress, TrainConfig, TrainResult
from fondue_tf.sweeps import settings_of


@dataclass(frozen=True)
class Training:
    """The arguments of `fondue_tf.train`, apart from the data and the folder."""

    preset: str | None
    model: ModelConfig
    training: TrainConfig
    seed: int = 0

    def settings(self) -> dict[str, Any]:
        """Return every setting, with those that come from the preset and the defaults."""
        given = self.model.given() | self.training.given()
        return settings_of("train", preset=self.preset, seed=self.seed, **given)

    def run(self, data: Dataset, folder: Path, progress: Progress) -> TrainResult:
        """Train, going on from what the folder holds."""
        trained = fondue_tf.train(
            self.model,
            data,
            preset=self.preset,
            training=self.training,
            seed=self.seed,
            run_dir=folder,
            progress=progress,
        )
        if trained.status == "diverged":
            raise FondueError(f"The training diverged at step {trained.train_steps:,}.")
        return trained
