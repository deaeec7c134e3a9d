"""One search on images, or with a noise scale of its own."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fondue_tf
from experiments.lab.jobs import Job
from experiments.lab.runner import Lab
from experiments.lab.sources import Source
from experiments.studies.cases import CASES
from fondue_tf import ModelConfig, Progress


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
    noise_scale: float | None = None

    @property
    def name(self) -> str:
        noise = f"-noise{self.noise_scale:g}" if self.noise_scale else ""
        return f"{self.key}-{self.method}{noise}-seed{self.seed}"

    @property
    def trainings(self) -> int:
        return 4 if self.method == "fondue" else 1

    def measure(self, folder: Path, progress: Progress) -> dict[str, Any]:
        source, data = self.source, self.load()
        return fondue_tf.find_latent_dim(
            data,
            method=self.method,
            model=ModelConfig(architecture="mlp", noise_scale=self.noise_scale),
            estimate_on=source.typical if source and len(source.files) > 1 else None,
            seed=self.seed,
            run_dir=folder,
            progress=progress,
        ).to_dict()


def at_hand(lab: Lab, names: Collection[str]) -> dict[str, Source | None]:
    """Those of the cases that are asked for and have data, with the source of a paper's."""
    papers = lab.sources([name for name in names if not CASES[name].make], embedded=False)
    sources = {source.name: source for source in papers}
    return {
        name: sources.get(name)
        for name in names
        if name in sources or (CASES[name].make and lab.wants(name))
    }
