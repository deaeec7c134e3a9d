"""Estimates the dimension at growing distances, to show whether noise has raised an estimate.

Noise has as many dimensions as the data has columns, but it is small, so it matters less the
further apart the neighbours are. An estimate can be trusted where it stops changing with scale.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fondue_tf.dimension import formulas
from fondue_tf.errors import DataError

MOST_NEIGHBORS = 256
CHECKED_NEIGHBORS = 64  # Without --scales the check stops here, which costs little.

# A plateau is four scales in a row that agree within 10%, beyond their standard errors. Clean data
# drifts down by a few percent at each doubling too, because of its edges and its curvature.
_PLATEAU_SCALES = 4
_PLATEAU_RATIO = 1.1

_USE_SEARCH = "`fondue search` counts the factors with a model, which allows for noise."

Scale = dict[str, Any]


def by_scale(distances: np.ndarray) -> tuple[Scale, ...]:
    """Apply GRIDE with 2, 4, 8 and more neighbours, as far as the sorted distances go.

    A scale's `distance` is the mean distance to the two neighbours that it compares. A scale at
    which nearly all those distances are tied has no estimate, and is left out.
    """
    rows, log_distances = [], np.log(distances[:, :MOST_NEIGHBORS])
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


def advice(scales: Sequence[Scale], dimension: float) -> str | None:
    """Say why an estimate can't be trusted, if the scales show that, and what to do instead."""
    if len(scales) < _PLATEAU_SCALES:
        return None
    level = plateau(scales)
    if level is None:
        first, last = (
            f"{s['dimension']:.1f} at {s['n_neighbors']}" for s in (scales[0], scales[-1])
        )
        return (
            f"The estimate has no plateau: it goes from {first} neighbours to {last}. So it "
            f"depends on the scale, as it does when noise makes it read high. {_USE_SEARCH}"
        )
    if dimension > _PLATEAU_RATIO * level + 0.25:
        return (
            f"The estimate is above its plateau of {level:.1f} at other scales, so noise may have "
            f"raised it. {_USE_SEARCH}"
        )
    return None
