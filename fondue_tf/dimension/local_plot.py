"""Draws each row's own dimension."""

from typing import TYPE_CHECKING

import numpy as np

from fondue_tf.dimension.scales import draw_scales
from fondue_tf.errors import ConfigError
from fondue_tf.records import DimensionResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_BINS = 80
_MARGIN = 1.5  # The axis extends this factor beyond the values, so that a narrow peak looks narrow.


def plot_local(result: DimensionResult) -> "Figure":
    """Draw a histogram of the rows' dimensions, and each against its row's place in the data.

    The result is one of `estimate_dimension(…, local=True)`. Any scales are drawn too.
    """
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

    if result.local is None or result.parts is None:
        raise ConfigError("This result has no local dimensions. Pass local=True.")
    values = result.local
    limits = np.nanmin(values) / _MARGIN, np.nanmax(values) * _MARGIN
    n_panels = 3 if result.scales else 2
    figure = Figure((4.8 * n_panels, 4), layout="constrained")
    histogram, by_row, *rest = figure.subplots(1, n_panels)

    for number, part in enumerate(result.parts):
        rows = np.flatnonzero(result.local_parts == number)
        color = _COLORS[number % len(_COLORS)]
        label = "{dimension:.2f} ± {standard_error:.2f}, in {share:.0%} of rows".format(**part)
        histogram.hist(values[rows], np.geomspace(*limits, _BINS), color=color, label=label)
        by_row.plot(rows, values[rows], ".", color=color, markersize=2, rasterized=True)

    count = len(result.parts)
    title = f"{count} parts of different dimensions" if count > 1 else "No separate parts"
    histogram.set(xscale="log", xlim=limits, xlabel="local dimension", ylabel="rows", title=title)
    histogram.margins(y=0.1 + 0.1 * count)  # Room for the legend.
    histogram.legend(frameon=False, loc="upper left")
    by_row.set(yscale="log", ylim=limits, xlabel="row", ylabel="local dimension")
    by_row.set_title("In the order of the data")
    for axis in (histogram.xaxis, by_row.yaxis):
        axis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
        axis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axis.set_minor_formatter(NullFormatter())
        axis.axes.spines[["top", "right"]].set_visible(False)
    for axes in rest:
        draw_scales(result, axes)
    return figure
