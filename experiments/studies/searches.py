"""One search of the study."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fondue_tf
from experiments.lab.jobs import Job
from experiments.lab.sources import Source
from experiments.studies.cases import CASES
from fondue_tf import Progress, TrainConfig


@dataclass(frozen=True)
class Search(Job):
    """With the default settings, apart from `mlp` throughout, and a grid's sizes and steps."""

    case: str
    source: Source | None
    method: str
    seed: int
    sizes: tuple[int, ...] | None = None
    steps: int | None = None

    @property
    def name(self) -> str:
        return f"{self.source.key if self.source else self.case}-{self.method}-seed{self.seed}"

    @property
    def trainings(self) -> int:
        return len(self.sizes) if self.sizes else 4 if self.method == "fondue" else 1

    @property
    def data(self) -> str:
        return self.source.describe() if self.source else self.case

    def measure(self, folder: Path, progress: Progress) -> dict[str, Any]:
        source, make = self.source, CASES[self.case].make
        data = source.data if source else make and make()
        began = time.process_time()
        result = fondue_tf.find_latent_dim(
            data,
            method=self.method,
            model="mlp",
            sizes=self.sizes,
            training=TrainConfig(steps=self.steps),
            estimate_on=source.typical if source and len(source.files) > 1 else None,
            seed=self.seed,
            run_dir=folder,
            progress=progress,
        )
        # Other jobs on the machine hardly change the processor's time.
        return result.to_dict() | {"cpu_seconds": time.process_time() - began}
