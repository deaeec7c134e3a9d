"""A result in a notebook: a table, and `.plot()`."""

import math
from collections.abc import Iterator
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from fondue_tf.errors import RunError
from fondue_tf.prose import sentences
from fondue_tf.records import Evaluation, SearchResult, SweepResult, TrainResult
from fondue_tf.report import charts, evidence, page, run_page, sweep_page
from fondue_tf.report.page import Section
from fondue_tf.runs import load_run


def as_html(result: Any) -> str:
    """The result's plain values, and its trials or runs."""
    values = result.to_dict().items()
    plain = [[k, sentences.cell(v)] for k, v in values if isinstance(v, str | int | float)]
    tables: list[sentences.Table] = [([], plain + [["warning", w] for w in result.warnings])]
    if isinstance(result, SearchResult):
        tables.append((sentences.seed_table if result.runs else sentences.trial_table)(result))
    if isinstance(result, SweepResult):
        tables.append(sweep_page.table(result.runs))
    return "".join(page.template("table.html").render(table=table) for table in tables)


def plot(result: Any) -> Figure:
    """The page's charts, two abreast."""
    from matplotlib import pyplot  # which is what has a notebook show the figure

    drawn = [(section.title, section.draw) for section in _sections(result) if section.draw]
    if not drawn:
        raise RunError("This result has nothing to draw. See its `status` and `advice`.")
    across, down = min(len(drawn), 2), math.ceil(len(drawn) / 2)
    with mpl.rc_context(charts.STYLE):
        size = page.SIZE[0] * across, page.SIZE[1] * down
        figure = pyplot.figure(figsize=size, layout="constrained")
        for number, (title, draw) in enumerate(drawn, 1):
            draw(figure.add_subplot(down, across, number, title=title))
    pyplot.close(figure)  # or the notebook would show it twice
    return figure


def _sections(result: Any) -> Iterator[Section]:
    if isinstance(result, SweepResult):
        yield from sweep_page.figures(result.runs)
    elif isinstance(result, Evaluation):
        yield from evidence.of_latents(result.latent_kl or ())
    elif result.run_dir:
        yield from run_page.figures(load_run(result.run_dir))
    elif isinstance(result, TrainResult):
        yield from evidence.of_curves({result.latent_dim: np.array(result.curve)})
    else:
        yield from evidence.of_search(result)
        yield from evidence.of_checks(result.checks)
