"""The figures of `prune`: the loss by size, the map of columns against latents, and a scatter."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fondue_tf.prose.sentences import SALIENT, plain
from fondue_tf.records import SearchResult
from fondue_tf.records.searches import ColumnFit
from fondue_tf.report.charts import COLORS, MARKERS
from fondue_tf.report.page import Section

_MOST_COLUMNS = 140
_MOST_LATENTS = 16
_MOST_BARS = 140
_MOST_LABELS = 16
_LONGEST_NAME = 24

_BY_TEST = (
    "The answer is the number of factors that stand out from chance. With few rows, the loss can "
    "be least at a smaller size."
)
_CURVES = {
    "linear": f"These are the losses of a linear model. {_BY_TEST}",
    "changes": f"These are the losses of a linear model on the series' changes. {_BY_TEST}",
    "network": (
        "The answer is where the loss stops falling. One network was narrowed from right to left, "
        "so the sizes past the best had less training. They are drawn hollow, since their losses "
        "only say that those sizes can do at least so well."
    ),
}


def sections(result: SearchResult, arrays: Mapping[str, np.ndarray]) -> Iterator[Section]:
    """Give each figure that a result and its arrays allow."""
    how = [
        "The loss is how surprised the model is by rows that it has never seen, so lower is "
        f"better. {_CURVES[result.decided_by or 'network']}",
        "A latent is one number that the model keeps for each row, like a factor's score. The "
        "loss is in nats: one nat less makes a row 2.7 times as likely. Each bar is two standard "
        "errors of the difference from the best size.",
    ]
    yield Section("How the loss falls with the size", how, partial(_losses, result=result))
    if result.columns:
        shown = _telling(result.columns)
        how = [
            "Each cell shows how closely a column follows a latent, from −1 (blue) to 1 (red). "
            "Columns that are dark under the same latent measure the same thing.",
            "The latents are in order of importance. A category has no direction, so it is red. "
            "Each number is a correlation times 100.",
        ]
        if len(shown) < len(result.columns):
            how.append(f"These are the {len(shown)} most telling of {len(result.columns):,}.")
        draw = partial(_map, columns=shown, major=result.major_dim or 0)
        yield Section("Which columns go together", how, draw, height=1.2 + 0.17 * len(shown))
        yield from _oblique(result, shown)
    if "scatter" in arrays:
        labels = arrays.get("scatter_labels")
        labels = labels if labels is not None and len(set(labels)) <= _MOST_LABELS else None
        how = ["Each point is a row. Rows that lie close together are alike in these latents."]
        how += [] if labels is None else ["The colours are labels that the model never saw."]
        draw = partial(_scatter, points=arrays["scatter"], labels=labels)
        yield Section("The rows on the first latents", how, draw, height=3.9)
    if result.columns:
        least = sorted(result.columns, key=lambda column: column.explained)[:_MOST_BARS]
        how = [
            "This is the share of each column that the latents account for. A column near 0% has "
            "nothing in common with the others."
        ]
        if len(least) < len(result.columns):
            how.append(f"These are the {len(least)} lowest of {len(result.columns):,}.")
        bars = [(f"{c.name} ({c.kind})", f"{c.explained:.0%}", c.explained) for c in least[::-1]]
        yield Section("How much of each column is explained", how, bars=bars, measure="explained")


def _oblique(result: SearchResult, shown: Sequence[ColumnFit]) -> Iterator[Section]:
    if len(correlations := result.factor_correlations) < 2 or len(correlations) > _MOST_LATENTS:
        return
    names, homes = (
        [f"z{n}" for n in range(len(correlations))],
        [np.argmax(np.abs(c.pattern)) for c in shown],
    )
    leaders = [
        [
            f"{c.name} {c.pattern[n]:.2f}"
            for c, home in zip(shown, homes, strict=True)
            if home == n and abs(c.pattern[n]) >= SALIENT
        ]
        for n in range(len(names))
    ]
    how = [
        "The major latents are turned here by promax, which lets factors be correlated. "
        "loadings.csv, in the run folder, has every column's loadings and this oblique pattern.",
        *(
            f"{name} leads {', '.join(led) or 'no column'}."
            for name, led in zip(names, leaders, strict=True)
        ),
    ]
    rows = [
        [name, *(f"{x:z.2f}" for x in row)] for name, row in zip(names, correlations, strict=True)
    ]
    yield Section(
        "The major factors, and their correlations", how, table=(["factor", *names], rows)
    )


def _losses(axes: Axes, result: SearchResult) -> None:
    rows = [
        (row.latent_dim, row.loss, 2 * row.standard_error)
        for row in result.loss_by_size
        if row.trained
    ]
    sizes, losses, errors = np.array(rows).T
    is_pruned = (result.decided_by or "network") == "network"
    is_early = (sizes > sizes[losses.argmin()]) & is_pruned
    kept = ~is_early
    axes.errorbar(sizes[kept], losses[kept], errors[kept], fmt="o-", markersize=4, capsize=2)
    if is_early.any():
        early = sizes[is_early], losses[is_early]
        axes.plot(
            *early, "o", color=COLORS[-1], fillstyle="none", markersize=4, label="trained less"
        )
    low, high = result.latent_dim_range or (0, 0)
    if low != high:
        axes.axvspan(low, high, color=COLORS[5], alpha=0.15, label=f"range: {low} to {high}")
    is_answer = result.status in ("ok", "no_structure")
    for size, name, style in (
        (result.latent_dim, "answer" if is_answer else "ended at", ("black", "-")),
        (result.major_dim, "major", (COLORS[1], "--")),
        (result.linear_dim, "parallel analysis", (COLORS[2], ":")),
    ):
        if size is not None and size <= rows[0][0]:
            axes.axvline(size, color=style[0], linestyle=style[1], label=f"{name}: {size}")
    axes.set(xlabel="number of latents", ylabel="held-out loss (nats)")
    axes.xaxis.set_major_locator(MaxNLocator(9, integer=True))
    axes.legend()


def _telling(columns: Sequence[ColumnFit]) -> list[ColumnFit]:
    """Group the columns by their strongest latent. If too many, keep each group's strongest."""
    sizes = np.abs([column.loadings[:_MOST_LATENTS] for column in columns])
    home, ranks = sizes.argmax(axis=1), np.empty(len(columns))
    for latent in np.unique(home):
        members = np.flatnonzero(home == latent)
        ranks[members[np.argsort(-sizes[members, latent])]] = np.arange(len(members))
    kept = np.argsort(ranks, kind="stable")[:_MOST_COLUMNS]
    return [columns[n] for n in sorted(kept, key=lambda n: (home[n], n))]


def _map(axes: Axes, columns: Sequence[ColumnFit], major: int) -> None:
    values = np.array([column.loadings[:_MOST_LATENTS] for column in columns])
    mesh = axes.pcolormesh(values, cmap="RdBu_r", vmin=-1, vmax=1, edgecolor="white", linewidth=0.5)
    names = [_short(column.name) for column in columns]
    count = values.shape[1]
    axes.set_yticks(np.arange(len(names)) + 0.5, names, fontsize=9)
    axes.set_xticks(np.arange(count) + 0.5, [f"z{n}" for n in range(count)], fontsize=9)
    axes.set(xlabel="latent", ylim=(len(names), 0), frame_on=False)
    for (row, latent), value in np.ndenumerate(values):
        if abs(value) >= SALIENT or (latent < major and values.size <= 500):
            color, number = "white" if abs(value) > 0.6 else "black", f"{round(100 * value)}"
            text = axes.text(
                latent + 0.5, row + 0.55, number, c=color, size=7, ha="center", va="center"
            )
            text.set_in_layout(False)
    axes.tick_params(length=0, labeltop=len(names) > 15)
    if count > 10:
        axes.tick_params("x", labelrotation=90)
    if 0 < major < count:
        axes.axvline(major, color="black", linestyle="--")
        axes.set_xlabel("latent (minor ones past the dashed line)")
    axes.figure.colorbar(mesh, label="correlation", aspect=30)


def _scatter(axes: Axes, points: np.ndarray, labels: np.ndarray | None) -> None:
    names = [] if labels is None else np.unique(labels).tolist()
    groups = {_short(name): points[labels == name] for name in names} or {"": points}
    for number, (name, some) in enumerate(groups.items()):
        # The space keeps Matplotlib from hiding a label that starts with _.
        color, label = COLORS[number % len(COLORS)], f" {name}"
        if some.shape[1] == 1:
            axes.hist(some[:, 0], 30, color=color, alpha=0.6, label=label)
        else:
            marker = MARKERS[(number + number // len(COLORS)) % len(MARKERS)]
            x, y = some.T
            axes.scatter(x, y, 9, color, marker=marker, alpha=0.6, linewidths=0, label=label)
    axes.set(xlabel="z0", ylabel="z1" if points.shape[1] > 1 else "rows")
    if len(groups) > 1:
        axes.figure.legend(loc="outside lower center", ncols=2, fontsize=8, markerscale=2)


def _short(name: str) -> str:
    name = plain(name)
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
