"""The random-projection paper's Figure 4: the time to invert each covariance.

For `rp` that is the time to invert the n×n block and project it. As in the paper, the projections
are made beforehand. Training inverts nothing, so this times NumPy.
"""

import functools
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from experiments.lab import runner, writing
from experiments.lab.jobs import Job, KeptJob
from experiments.lab.runner import Done, Experiment, Lab
from experiments.lab.scales import Scale
from experiments.rp_paper.models import kinds, label
from fondue_tf import Progress

_SIZES = (10, 30, 50, 70, 100, 150)
_BATCH = 100


def _work(name: str, size: int, rank: float | None) -> Callable[[], object]:
    rng, n = np.random.default_rng(0), max(round((rank or 1) * size), 1)
    if name == "diagonal":
        return functools.partial(np.reciprocal, rng.uniform(1, 2, (_BATCH, size)))
    factor, normals = rng.normal(size=(_BATCH, n, n)), rng.normal(size=(_BATCH, size, n))
    block = factor @ factor.mT + np.eye(n)
    if name == "full":
        return functools.partial(np.linalg.inv, block)
    projection = np.linalg.qr(normals).Q
    return lambda: projection @ np.linalg.inv(block) @ projection.mT


@dataclass(frozen=True)
class Inversion(KeptJob):
    """Takes the least of several timings of one batch."""

    alone: ClassVar[bool] = True
    uses_backend: ClassVar[bool] = False
    kept_in = "rp_figure4"

    scale: Scale
    latent_dim: int
    covariance: str
    rank: float | None

    @property
    def name(self) -> str:
        return f"invert-and-project-{self.covariance}{self.rank or ''}-size{self.latent_dim}"

    @property
    def trainings(self) -> int:
        return 0

    @property
    def data(self) -> str:
        return f"batches of {_BATCH} random matrices"

    def measure(self, folder: Path, progress: Progress) -> dict[str, Any]:
        work = _work(self.covariance, self.latent_dim, self.rank)
        return {"seconds": min(timeit.repeat(work, number=1, repeat=self.scale.timing[0]))}


def jobs(lab: Lab) -> list[Job]:
    published = [kind for kind in kinds(lab) if kind[0] != "rp_diagonal"]
    return [Inversion(lab.scale, size, *kind) for kind in published for size in _SIZES]


def write(lab: Lab, done: Done) -> None:
    points = [
        {"panel": "", "line": label(job.covariance, job.rank), "x": job.latent_dim}
        | {"y": 1000 * result["seconds"]}
        for job, result in done
    ]
    figure = writing.lines(points, "latent size J", "time (ms)")
    title = "Random projections, Figure 4: inverting and projecting, in NumPy"
    lab.figure("rp_figure4", figure, lab.caption(title, done))


EXPERIMENT = Experiment(jobs, write)

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
