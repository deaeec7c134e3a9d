"""The four covariances on MNIST, with the default settings, for equal steps: `make covariances`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from experiments.lab import runner
from experiments.lab.jobs import PaperJob
from experiments.lab.runner import Lab
from experiments.lab.training import Training
from experiments.rp_paper.models import losses
from fondue_tf import ModelConfig, Progress, TrainConfig

_SIZE = 50
_STEPS = 10_000  # With no length given, each model would stop at a step of its own.
_KINDS = {"diagonal": None, "full": None, "rp": 5, "rp_diagonal": 5}
_LIKELIHOOD = (1_000, 1_000)  # test images, and importance samples of each
_COLUMNS = ("reconstruction", "kl", "loss", "is_bound", "log_likelihood", "prior_log_likelihood")


@dataclass(frozen=True)
class Model(PaperJob):
    covariance: str
    seed: int

    @property
    def name(self) -> str:
        return f"{self.source.key}-{self.covariance}-seed{self.seed}"

    @property
    def training(self) -> Training:
        config = ModelConfig(_SIZE, covariance=self.covariance, rank=_KINDS[self.covariance])
        return Training(None, config, TrainConfig(steps=_STEPS), self.seed)

    def settings(self) -> dict[str, Any]:
        rows, samples = _LIKELIHOOD
        return self.training.settings() | {"likelihood_rows": rows, "importance_samples": samples}

    def measure(self, folder: Path, progress: Progress) -> dict[str, Any]:
        trained = self.training.run(self.source.data, folder, progress)
        return losses(trained.model, self.source.test, *_LIKELIHOOD)


def experiment(lab: Lab) -> None:
    lab.runs = lab.results / "runs" / "covariances"
    done = lab.run(
        Model(source, lab.scale, covariance, seed)
        for source in lab.sources(["mnist"], embedded=False)
        for seed in range(lab.seeds_given or 1)
        for covariance in _KINDS
    )
    rows = [
        {"covariance": job.covariance, "seed": job.seed} | {key: result[key] for key in _COLUMNS}
        for job, result in done
    ]
    data, hardware = runner.provenance(done).values()
    caption = (
        f"Test losses in nats, with {_SIZE} latents and a rank of {_KINDS['rp']}. The loss of rp "
        f"is no bound, and can't be compared with the others. Data: {data}. Hardware: {hardware}."
    )
    lab.table("covariances", pd.DataFrame(rows, columns=["covariance", "seed", *_COLUMNS]), caption)


if __name__ == "__main__":
    runner.main(experiment)
