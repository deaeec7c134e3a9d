"""Figures 5 to 7: the time of a training step."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from experiments.lab import writing
from experiments.lab.runner import Done, Experiment, Lab
from experiments.rp_paper.models import Setting, settings
from experiments.rp_paper.steps import BATCH_SIZE, step_timer
from fondue_tf import Progress


@dataclass(frozen=True)
class Timing(Setting):
    """Takes the least of several timings, each of many batches, as in the paper."""

    alone: ClassVar[bool] = True

    @property
    def name(self) -> str:
        return f"{super().name}-step-time"

    @property
    def trainings(self) -> int:
        return 0

    def settings(self) -> dict[str, Any]:
        samples, batches = self.scale.timing
        own = {"hidden_units": self.hidden_units, "batch_size": BATCH_SIZE}
        return own | {"timings": samples, "batches": batches}

    def measure(self, folder: Path, progress: Progress) -> dict[str, Any]:
        images = self.source.data.inputs[:BATCH_SIZE]
        timer = step_timer(images, self.latent_dim, self.covariance, self.rank, self.hidden_units)
        samples, batches = self.scale.timing
        return {"seconds": min(timer(batches) for _ in range(samples))}


def figure(number: int, dataset: str) -> Experiment:
    """Draw the time of a step against the latent size, for each covariance and rank."""

    def write(lab: Lab, done: Done) -> None:
        points = [
            {"panel": job.source.name, "line": job.label, "x": job.latent_dim}
            | {"y": 1000 * result["seconds"], "dashed": job.covariance == "rp_diagonal"}
            for job, result in done
        ]
        title = (
            f"Random projections, Figure {number}: a training step on {BATCH_SIZE} images, without "
            "the making of the projections"
        )
        drawn = writing.lines(points, "latent size J", "time (ms)")
        lab.figure(f"rp_figure{number}", drawn, lab.caption(title, done))

    return Experiment(lambda lab: settings(lab, Timing, dataset), write)
