"""Figures 5 to 7: the time of a training step."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from absl import flags

from experiments.lab import writing
from experiments.lab.jobs import hardware
from experiments.lab.runner import Done, Experiment, Lab
from experiments.lab.scales import SCALES
from experiments.rp_paper.models import Setting, settings
from experiments.rp_paper.steps import BATCH_SIZE, step_timer
from fondue_tf import Progress

_BATCHES = flags.DEFINE_integer("batches", None, "Steps in a timing, in place of the scale's.", 1)


@dataclass(frozen=True)
class Timing(Setting):
    """Takes the least of several timings, each of many batches, as in the paper."""

    alone: ClassVar[bool] = True
    kept_in = "rp_step_times"
    kind = "timings"

    @property
    def name(self) -> str:
        return f"{super().name}-step-time"

    @property
    def trainings(self) -> int:
        return 0

    @property
    def published(self) -> Mapping[str, Any]:
        timings, batches = SCALES["paper"].timing
        return {"timings": timings, "batches": batches}

    def settings(self) -> dict[str, Any]:
        timings, batches = self.scale.timing
        return {
            "hidden_units": self.hidden_units,
            "batch_size": BATCH_SIZE,
            "timings": timings,
            "batches": _BATCHES.value or batches,
            "device": hardware(),  # Other hardware's time is never reused.
        }

    def measure(self, folder: Path, progress: Progress) -> dict[str, Any]:
        images = self.source.data.inputs[:BATCH_SIZE]
        timer = step_timer(images, self.latent_dim, self.covariance, self.rank, self.hidden_units)
        own = self.settings()
        return {"seconds": min(timer(own["batches"]) for _ in range(own["timings"]))}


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
