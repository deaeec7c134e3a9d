"""The kinds of figure in the paper. Each has a column for each dataset."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from absl import flags
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from experiments.fondue_paper.models import LATENTS, NETWORK, TYPES, Model, models
from experiments.fondue_paper.searches import Search, searches
from experiments.lab import writing
from experiments.lab.runner import Done, Lab
from experiments.lab.scales import SCALES

_SHORT = flags.DEFINE_boolean(
    "short", False, "Draw the models that finished searches have trained, and train no others."
)

Panel = Callable[[Axes, Done], None]

_LABELS = {
    "reconstruction": "reconstruction (nats)",
    "kl": "KL (nats)",
    "macro_f1": "macro-F1",
}


def drawn(lab: Lab, architecture: str = NETWORK, marked: bool = False) -> list[Model | Search]:
    """List a figure's models, and if it is `marked` with their answer, the searches."""
    own = searches(lab, architecture)
    if not _SHORT.value:
        return [*models(lab, architecture=architecture), *(own if marked else ())]
    done = lab.finished(own)
    trained = (
        job.model(size, is_first=size == max(int(result["data_dimension"]), 1))
        for job, result in done
        for size in range(1, lab.scale.max_dim + 1)
    )
    return [job for job, _ in (*lab.finished(trained), *(done if marked else ()))]


def write(
    lab: Lab,
    number: int,
    title: str,
    done: Done,
    *rows: Panel,
    column: Callable[[Any], str] = lambda job: job.source.name,
) -> None:
    """Write a figure with a row for each panel, and a line at the answer of any searches."""
    names = list(dict.fromkeys(column(job) for job, _ in done if isinstance(job, Model)))
    longest = max((job.steps for job, _ in done if isinstance(job, Model)), default=None)
    published = SCALES["paper"].train_steps
    if longest and longest < published:
        title += f". Shortly trained: up to {longest:,} steps, where the paper has {published:,}"
    figure, grid = writing.panels(len(names), len(rows))
    for panel, row in zip(rows, grid, strict=True):
        for name, axes in zip(names, row, strict=False):
            own = [(job, result) for job, result in done if column(job) == name]
            panel(axes, [(job, result) for job, result in own if isinstance(job, Model)])
            if axes.has_data():
                _mark(axes, [result for job, result in own if isinstance(job, Search)])
            axes.set_title(name)
    lab.figure(
        f"fondue_figure{number}", figure, lab.caption(f"FONDUE, Figure {number}: {title}", done)
    )


def by_size(measure: str) -> Panel:
    """Make a panel that draws one measure of the held-out rows against the latent size."""

    def draw(axes: Axes, done: Done) -> None:
        _over_seeds(axes, [(job.size, result[measure]) for job, result in done])
        _by_size(axes, _LABELS[measure])

    return draw


def dimensions(axes: Axes, done: Done) -> None:
    """Draw the dimension of the mean, variance and sampled representations."""
    for name in LATENTS:
        _over_seeds(axes, [(job.size, result[f"{name}_k20"]) for job, result in done], name)
    _by_size(axes, "intrinsic dimension")


def types(axes: Axes, done: Done) -> None:
    """Draw the active, mixed and passive latents, stacked."""
    counts = pd.DataFrame(
        [{"size": job.size, **{name: result[name] for name in TYPES}} for job, result in done]
    )
    means, below = counts.groupby("size").mean(), 0.0
    for name, hatch in zip(means, ("", "//", ".."), strict=True):
        axes.bar(range(len(means)), means[name], bottom=below, label=name, hatch=hatch)
        below += means[name]
    axes.set_xticks(range(len(means)), means.index)
    axes.set(xlabel="latent size", ylabel="latents")


def layers(axes: Axes, lines: Sequence[tuple[str, Mapping[str, Any]]]) -> None:
    """Draw a line through the layers for each label, averaged over the seeds."""
    labels = list(dict.fromkeys(label for label, _ in lines))
    for label in labels:
        results = pd.DataFrame([each for name, each in lines if name == label])
        means = results.filter(regex="^layer ").mean()
        axes.plot(means.index.str.removeprefix("layer "), means, label=label, markersize=4)
    axes.tick_params("x", labelrotation=90, labelsize=7)
    axes.set(xlabel="layer", ylabel="intrinsic dimension")


def _over_seeds(axes: Axes, points: Sequence[tuple[int, Any]], label: str | None = None) -> None:
    groups = pd.DataFrame(points, columns=["size", "value"], dtype=float).groupby("size").value
    means = groups.mean()
    if means.notna().any():  # Data without labels has no F1.
        axes.errorbar(means.index, means, groups.std(ddof=0), label=label, capsize=2)


def _by_size(axes: Axes, label: str) -> None:
    axes.set(xlabel="latent size", ylabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _mark(axes: Axes, searches: Sequence[Mapping[str, Any]]) -> None:
    if answers := [result["latent_dim"] for result in searches if result["status"] == "ok"]:
        some = (
            f" ({len(answers)} of {len(searches)} are ok)" if len(answers) < len(searches) else ""
        )
        mean = float(np.mean(answers))
        axes.axvline(mean, color="black", linestyle=":", label=f"FONDUE: {mean:.3g}{some}")
