"""Writes tables as CSV, Markdown and LaTeX, and figures as PNG and PDF."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
import pandas as pd
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.lab.scales import STAND_IN

PUBLISHED = Path(__file__).parents[2] / "data"

# Okabe and Ito's colours, and markers to tell more lines apart.
_COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#777777")
_STYLE: Any = {
    "axes.prop_cycle": cycler(color=_COLORS * 2) + cycler(marker=list("os^Dv<PX*hx+>p1d")),
    "axes.spines.right": False,
    "axes.spines.top": False,
}
_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"},
    **{"±": r"$\pm$", "×": r"$\times$", "β": r"$\beta$", "−": "$-$"},
}


def with_published(ours: pd.DataFrame, name: str, after: str) -> pd.DataFrame:
    """Put a paper's own columns, named `published_…`, into our table after one of its columns."""
    theirs = pd.read_csv(PUBLISHED / f"{name}.csv")
    added = [column for column in theirs if column.startswith("published_")]
    keys = [column for column in theirs if column not in added]
    if "dataset" in theirs:  # The stand-in is put beside Symsol's numbers.
        theirs = pd.concat([theirs, theirs[theirs.dataset == "symsol"].assign(dataset=STAND_IN)])
    cut = list(ours).index(after) + 1
    return ours.merge(theirs, "left", keys)[[*ours.columns[:cut], *added, *ours.columns[cut:]]]


def write_table(stem: Path, table: pd.DataFrame, caption: str) -> str:
    """Write the three files, and return the Markdown."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    table.map(_for_spreadsheet).to_csv(stem.with_suffix(".csv"), index=False, float_format="%.6g")
    shown = table.drop(columns=["scale", "data", "hardware"], errors="ignore")  # in the caption
    rows = [list(shown.columns), *([_text(x) for x in row] for row in shown.astype(object).values)]

    lines = [f"| {' | '.join(map(_markdown, row))} |" for row in rows]
    lines.insert(1, "|" + " --- |" * len(rows[0]))
    markdown = "\n".join([_markdown(caption), "", *lines, ""])
    stem.with_suffix(".md").write_text(markdown, encoding="utf-8")

    head, *body = (" & ".join(map(_latex, row)) + r" \\" for row in rows)
    latex = [
        *(r"\begin{table}", rf"\caption{{{_latex(caption)}}}"),
        *(rf"\begin{{tabular}}{{{'l' * len(rows[0])}}}", r"\hline", head, r"\hline", *body),
        *(r"\hline", r"\end{tabular}", r"\end{table}", ""),
    ]
    stem.with_suffix(".tex").write_text("\n".join(latex), encoding="utf-8")
    return markdown


def panels(columns: int, rows: int = 1, width: float = 4.4) -> tuple[Figure, list[list[Axes]]]:
    """Make an empty figure, and return it with its rows of panels."""
    columns = max(columns, 1)
    with mpl.rc_context(_STYLE):
        figure = Figure((max(width * columns, 6.4), 3.3 * rows + 0.8), layout="constrained")
        return figure, figure.subplots(rows, columns, squeeze=False).tolist()


def lines(points: Sequence[Mapping[str, Any]], xlabel: str, ylabel: str) -> Figure:
    """Draw points that have a `panel`, `line`, `x` and `y`, and perhaps `error` and `dashed`."""
    table = pd.DataFrame(points, columns=["panel", "line", "x", "y", "error", "dashed"])
    figure, [row] = panels(table.panel.nunique(), width=6)
    for axes, (title, panel) in zip(row, table.groupby("panel", sort=False), strict=False):
        for label, line in panel.groupby("line", sort=False):
            dashes, errors = "--" if line.dashed.any() else "-", line.error.astype(float).fillna(0)
            axes.errorbar(line.x, line.y, errors, label=label, linestyle=dashes, capsize=2)
        axes.set(title=title, xlabel=xlabel, ylabel=ylabel, xticks=panel.x.unique())
        axes.legend(frameon=False, fontsize=8, loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def write_figure(stem: Path, figure: Figure, caption: str) -> None:
    """Write the two files, with the caption underneath."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    for axes in figure.axes:
        if not axes.has_data():
            axes.text(0.5, 0.5, "not run", ha="center", transform=axes.transAxes)
        elif axes.get_legend_handles_labels()[1] and not axes.get_legend():
            axes.legend(frameon=False, fontsize=8)
    wrapped = textwrap.fill(caption, int(15 * figure.get_figwidth()))
    figure.supxlabel(wrapped, fontsize=8, parse_math=False)
    for suffix in (".png", ".pdf"):
        figure.savefig(stem.with_suffix(suffix), dpi=120)


def _text(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() else f"{value:.2f}"
    return " ".join(str(value).split())


def _for_spreadsheet(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]", value) else value


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*<>\[\]|&$]|(?<!\w)_|_(?!\w))", r"\\\1", text)


def _latex(text: str) -> str:
    return "".join(_LATEX.get(sign, sign) for sign in text)
