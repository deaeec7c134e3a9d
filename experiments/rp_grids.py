"""The random-projection paper's grids: 16 test images, and each covariance's redrawing.

As in its Figures 8 to 16, each covariance is shown at the size and rank of its lowest test loss.
"""

import numpy as np
from matplotlib.axes import Axes

from experiments.lab import runner, writing
from experiments.lab.jobs import Job
from experiments.lab.runner import Done, Experiment, Lab
from experiments.lab.scales import RP_DATASETS
from experiments.rp_paper.models import GRID, Model, settings


def jobs(lab: Lab) -> list[Job]:
    return [*settings(lab, Model, *RP_DATASETS)]


def _show(axes: Axes, images: np.ndarray, title: str) -> None:
    pixels = np.clip(images, 0, 1)
    axes.imshow(np.hstack(list(pixels)), cmap="gray", vmin=0, vmax=1, interpolation="none")
    axes.set_title(title, fontsize=9, loc="left")
    axes.set_axis_off()


def write(lab: Lab, done: Done) -> None:
    groups: dict[tuple[str, str], list[tuple[float, Model]]] = {}
    for job, result in done:
        if (lab.runs / job.name / GRID).exists():  # A reused measurement has no pictures.
            groups.setdefault((job.source.name, job.covariance), []).append((result["loss"], job))
    strips = {}
    for (dataset, _), group in groups.items():
        best = min(group, key=lambda pair: pair[0])[1]
        originals, redrawn = np.load(lab.runs / best.name / GRID)
        strips[f"{dataset}: test images"] = originals
        strips[f"{dataset}: {best.label}, J = {best.latent_dim}"] = redrawn
    figure, rows = writing.panels(1, max(len(strips), 1), width=10)
    figure.set_figheight(0.9 * len(rows) + 0.8)
    for [axes], (title, images) in zip(rows, strips.items(), strict=False):
        _show(axes, images, title)
    title = "Random projections, Figures 8 to 16: stochastic reconstructions"
    lab.figure("rp_grids", figure, lab.caption(title, done))


EXPERIMENT = Experiment(jobs, write)

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
