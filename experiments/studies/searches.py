"""One search of the study."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fondue_tf
from experiments.lab.jobs import Job
from experiments.lab.runner import Lab
from experiments.lab.sources import Source
from experiments.studies.cases import CASES
from fondue_tf import FondueError, ModelConfig, Progress, TrainConfig


@dataclass(frozen=True)
class CaseJob(Job):
    """A job on one of the study's datasets. Only a paper's has a source."""

    case: str
    source: Source | None

    @property
    def key(self) -> str:
        """The start of its name."""
        return self.source.key if self.source else self.case

    @property
    def data(self) -> str:
        return self.source.describe() if self.source else self.case

    def load(self) -> Any:
        make = CASES[self.case].make
        return self.source.data if self.source else make and make()


@dataclass(frozen=True)
class Search(CaseJob):
    """With the default settings, apart from `mlp` throughout, and those given here."""

    method: str
    seed: int
    sizes: tuple[int, ...] | None = None
    steps: int | None = None
    noise_scale: float | None = None

    @property
    def name(self) -> str:
        noise = f"-noise{self.noise_scale:g}" if self.noise_scale else ""
        return f"{self.key}-{self.method}{noise}-seed{self.seed}"

    @property
    def trainings(self) -> int:
        return len(self.sizes) if self.sizes else 4 if self.method == "fondue" else 1

    def measure(self, folder: Path, progress: Progress) -> dict[str, Any]:
        if self.method == "grid" and not self.sizes:
            raise FondueError(
                "It takes its sizes from `single`, which has failed. Mend that first."
            )
        source, data = self.source, self.load()
        began = time.process_time()
        result = fondue_tf.find_latent_dim(
            data,
            method=self.method,
            model=ModelConfig(architecture="mlp", noise_scale=self.noise_scale),
            sizes=self.sizes,
            training=TrainConfig(steps=self.steps),
            estimate_on=source.typical if source and len(source.files) > 1 else None,
            seed=self.seed,
            run_dir=folder,
            progress=progress,
        )
        # Other jobs on the machine hardly change the processor's time.
        return result.to_dict() | {"cpu_seconds": time.process_time() - began}


def at_hand(lab: Lab, names: Collection[str]) -> dict[str, Source | None]:
    """Those of the cases that are asked for and have data, with the source of a paper's."""
    papers = lab.sources([name for name in names if not CASES[name].make], embedded=False)
    sources = {source.name: source for source in papers}
    return {
        name: sources.get(name)
        for name in names
        if name in sources or (CASES[name].make and lab.wants(name))
    }
