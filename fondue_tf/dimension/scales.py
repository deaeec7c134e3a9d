"""Estimates the dimension at growing distances, to show whether noise has raised an estimate.

Noise has as many dimensions as the data has columns, but it is small, so it matters less the
further apart the neighbours are. An estimate can be trusted where it stops changing with scale.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fondue_tf.dimension import formulas
from fondue_tf.errors import ConfigError, DataError
from fondue_tf.records import DimensionResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_NEIGHBORS = 256
CHECKED_NEIGHBORS = 64  # Without --scales the check stops here, which costs little.

# A plateau is four scales in a row that agree within 10%, beyond their standard errors. Clean data
# drifts down by a few percent at each doubling too, because of its edges and its curvature.
_PLATEAU_SCALES = 4
_PLATEAU_RATIO = 1.1

USE_SEARCH = "`fondue search` counts the factors with a model, which allows for noise."

Scale = dict[str, Any]


def by_scale(distances: np.ndarray) -> tuple[Scale, ...]:
    """Apply GRIDE with 2, 4, 8 and more neighbours, as far as the sorted distances go.

    A scale's `distance` is the mean distance to the two neighbours that it compares. A scale at
    which nearly all those distances are tied has no estimate, and is left out.
    """
    rows, log_distances = [], np.log(distances)
    for k in (2**power for power in range(1, log_distances.shape[1].bit_length())):
        try:
            dimension, error = formulas.gride(log_distances[:, :k])
        except DataError:
            continue
        distance = float(distances[:, [k // 2 - 1, k - 1]].mean())
        rows.append(
            {
                "n_neighbors": k,
                "distance": distance,
                "dimension": dimension,
                "standard_error": error,
            }
        )
    return tuple(rows)


def plateau(scales: Sequence[Scale]) -> float | None:
    """Return the median dimension of the longest run of scales that agree, or None."""
    dimensions, errors = (
        np.array([s[key] for s in scales]) for key in ("dimension", "standard_error")
    )
    for length in range(len(scales), _PLATEAU_SCALES - 1, -1):
        for run in (slice(start, start + length) for start in range(len(scales) - length + 1)):
            if max((dimensions - errors)[run]) <= _PLATEAU_RATIO * min((dimensions + errors)[run]):
                return float(np.median(dimensions[run]))
    return None


def without_plateau(scales: Sequence[Scale]) -> str | None:
    """Say that the scales have no plateau, if there are enough of them to tell."""
    if len(scales) < _PLATEAU_SCALES or plateau(scales) is not None:
        return None
    first, last = (f"{s['dimension']:.1f} at {s['n_neighbors']}" for s in (scales[0], scales[-1]))
    return (
        f"The dimension has no plateau: it goes from {first} neighbours to {last}. Noise does "
        "that, and makes an estimate read high. So do too few rows, which make it read low. "
        + USE_SEARCH
    )


def advice(scales: Sequence[Scale], dimension: float) -> str | None:
    """Say why an estimate can't be trusted, if the scales show that, and what to do instead."""
    level = plateau(scales)
    if level is None:
        return without_plateau(scales)
    if dimension > _PLATEAU_RATIO * level + 0.25:
        return (
            f"The estimate is above its plateau of {level:.1f} at other scales, so noise may have "
            f"raised it. {USE_SEARCH}"
        )
    return None


def plot_scales(result: DimensionResult) -> "Figure":
    """Draw the dimension at each scale, for a result of `estimate_dimension(…, scales=True)`."""
    from matplotlib.figure import Figure

    figure = Figure((6.4, 4), layout="constrained")
    draw_scales(result, figure.subplots())
    return figure


def draw_scales(result: DimensionResult, axes: "Axes") -> None:
    """Draw the dimension at each scale on some axes."""
    if result.scales is None:
        raise ConfigError("This result has no scales. Pass scales=True to estimate_dimension.")
    counts, distances, dimensions, errors = (
        [scale[key] for scale in result.scales]
        for key in ("n_neighbors", "distance", "dimension", "standard_error")
    )
    level = plateau(result.scales)
    axes.errorbar(counts, dimensions, errors, fmt="o-", color="#0072B2", capsize=2, label="GRIDE")
    estimate = f"the estimate: {result.dimension:.1f}"
    axes.axhline(result.dimension, color="#777777", linestyle=":", label=estimate)
    if level is not None:
        axes.axhline(level, color="#009E73", linestyle="--", label=f"plateau: {level:.1f}")
    axes.set_xscale("log", base=2)
    axes.set_xticks(counts, [f"{k}\n{r:.3g}" for k, r in zip(counts, distances, strict=True)])
    axes.set(xlabel="neighbours, and their mean distance", ylabel="intrinsic dimension")
    axes.set_title("Dimension against scale" + (": no plateau" if level is None else ""))
    axes.set_ylim(0, 1.15 * max([result.dimension, *dimensions]))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
