"""Draws 16 test images, and each covariance's redrawing of them.

As in the paper's Figures 8 to 16, a covariance is shown at the size and rank of its lowest loss.
"""

import numpy as np
from matplotlib.axes import Axes

from experiments.lab import writing
from experiments.lab.runner import Done, Lab
from experiments.rp_paper.models import GRID, Model


def write(lab: Lab, name: str, title: str, done: Done) -> None:
    """Write the figure, from those models that were trained here. A reused one has no pictures."""
    done = [(job, result) for job, result in done if (lab.runs / job.folder_name / GRID).exists()]
    groups: dict[tuple[str, str], list[tuple[float, Model]]] = {}
    for job, result in done:
        groups.setdefault((job.source.name, job.covariance), []).append((result["loss"], job))
    strips = {}
    for (dataset, _), group in groups.items():
        best = min(group, key=lambda pair: pair[0])[1]
        originals, redrawn = np.load(lab.runs / best.folder_name / GRID)
        strips[f"{dataset}: test images"] = originals
        strips[f"{dataset}: {best.label}, J = {best.latent_dim}"] = redrawn
    figure, rows = writing.panels(1, max(len(strips), 1), width=10)
    figure.set_figheight(0.9 * len(rows) + 0.8)
    for [axes], (label, images) in zip(rows, strips.items(), strict=False):
        _show(axes, images, label)
    lab.figure(name, figure, lab.caption(title, done))


def _show(axes: Axes, images: np.ndarray, title: str) -> None:
    pixels = np.clip(images, 0, 1)
    axes.imshow(np.hstack(list(pixels)), cmap="gray", vmin=0, vmax=1, interpolation="none")
    axes.set_title(title, fontsize=9, loc="left")
    axes.set_axis_off()
