"""Each function draws one figure. Series differ by marker or dash as well as by colour."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fondue_tf.records import Check, Trial

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#777777")
MARKERS = "os^Dv<PX"
STYLE: Any = {
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 11,
    "legend.fontsize": 10,
    "legend.edgecolor": "none",
    "legend.framealpha": 0.9,
    "svg.fonttype": "none",
    "svg.hashsalt": "fondue",
    "text.parse_math": False,  # A column may be called `cost in $ or $k`.
    "text.usetex": False,
}
_GREY = COLORS[-1]


def dimensions(axes: Axes, trials: Sequence[Trial], max_gap: float, answer: int | None) -> None:
    """The mean and sampled dimension against the latent size, with the threshold."""
    rows = sorted((t.latent_dim, t.mean_dimension, t.sampled_dimension) for t in trials)
    sizes, mean, sampled = np.array(rows, float).T
    axes.plot(sizes, sampled, "s-", color=COLORS[1], label="sampled")
    axes.plot(sizes, mean + max_gap, "_--", color=_GREY, label="mean + threshold")
    axes.plot(sizes, mean, "o-", color=COLORS[0], label="mean")
    _mark(axes, answer)
    _label(axes, "latent size", "intrinsic dimension")


def losses(axes: Axes, trials: Sequence[Trial], answer: int | None) -> None:
    """The held-out loss against the latent size."""
    axes.plot(*np.array(sorted((t.latent_dim, t.loss) for t in trials), float).T, "o-")
    _mark(axes, answer)
    _label(axes, "latent size", "held-out loss (nats)")


def latent_kl(axes: Axes, kl: Sequence[float], in_use: int) -> None:
    """The KL of each latent, largest first."""
    ranked, ranks = np.sort(kl)[::-1], np.arange(1, len(kl) + 1)
    if in_use:
        axes.bar(ranks[:in_use], ranked[:in_use], color=COLORS[0], label=f"in use: {in_use}")
    if idle := len(kl) - in_use:
        axes.plot(ranks[in_use:], ranked[in_use:], "x", color=COLORS[1], label=f"idle: {idle}")
    _label(axes, "latent, in order of KL", "mean KL (nats)")


def curves(axes: Axes, by_name: Mapping[str, np.ndarray]) -> None:
    """Rows of step and loss for each model. Early losses may lie above the top."""
    for number, (name, curve) in enumerate(by_name.items()):
        marker, every = MARKERS[number % len(MARKERS)], max(len(curve) // 8, 1)
        axes.plot(*curve.T, marker=marker, markersize=4, markevery=every, label=name)
    later = np.concatenate([curve[len(curve) // 10 :, 1] for curve in by_name.values()])
    if len(finite := later[np.isfinite(later)]) and (span := np.ptp(finite)):
        axes.set_ylim(finite.min() - 0.1 * span, finite.max() + 0.4 * span)
    _label(axes, "training steps", "training loss (nats)")


def settling(axes: Axes, checks: Sequence[Check]) -> None:
    """The answer at each length of training."""
    steps, answers, in_use = np.array(
        [(check.train_steps, check.latent_dim, check.informative_dim) for check in checks], float
    ).T
    axes.plot(steps, answers, "o-", label="answer")
    axes.plot(steps, in_use, "s--", markerfacecolor="none", markersize=9, label="in use")
    _label(axes, "training steps", "latents")
    axes.set_xscale("log")
    axes.set_xticks(steps, [f"{step:,.0f}" for step in steps])
    axes.minorticks_off()
    axes.set_ylim(0, 1.2 * np.nanmax([1, *answers, *in_use]))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))


def series(axes: Axes, groups: Mapping[str, Sequence[tuple[Any, float]]], x: str, y: str) -> None:
    """A point for each run, and a line through each group's medians."""
    for number, (name, points) in enumerate(groups.items()):
        color, marker = COLORS[number % len(COLORS)], MARKERS[number % len(MARKERS)]
        places = list(dict.fromkeys(place for place, _ in points))
        if is_numeric := not isinstance(places[0], str):
            places.sort()
        medians = [np.median([value for at, value in points if at == place]) for place in places]
        axes.plot(places, medians, "-" if is_numeric else ":", color=color)
        axes.scatter(*zip(*points, strict=True), color=color, marker=marker, label=name or None)
    axes.set(xlabel=x, ylabel=y)
    if all(isinstance(place, int) for points in groups.values() for place, _ in points):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if 1 < len(groups) <= len(COLORS):
        axes.legend()


def _mark(axes: Axes, answer: int | None) -> None:
    if answer:
        axes.axvline(answer, color="black", linestyle=":", label=f"answer: {answer}")


def _label(axes: Axes, x: str, y: str) -> None:
    axes.set(xlabel=x, ylabel=y)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    if axes.get_legend_handles_labels()[1]:
        axes.legend()
