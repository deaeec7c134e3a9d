"""Random manifolds of known dimension, from which the calibration's table is made.

Each is a density that is stretched, coiled, bent, blurred and rounded by random amounts. Those are
sized against the reach of a neighbourhood, since that decides whether they mislead an estimator.
The ranges are the calibration's prior: its error is the spread of dimension among the references
that look alike.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import special
from scipy.spatial.distance import cdist

from fondue_tf.dimension.signature import NEIGHBORS

Generator = np.random.Generator
T = TypeVar("T")

_MANY_ROWS = 12_000  # Larger references are slow, so they are few and have fewer columns.
_PROBES = 9  # The points whose neighbourhoods give the reach.

# Ranges, with the percentage of references in each.
_ROWS = {(22, 100): 10, (100, 3_000): 68, (3_000, _MANY_ROWS): 21, (_MANY_ROWS, 60_000): 1}
_DIMENSIONS = {(0.9, 6): 42, (6, 36): 45, (36, 200): 13}


class Reference(NamedTuple):
    """Distinct points in random order, and the dimension of the manifold that they lie near."""

    points: np.ndarray
    dimension: int


def reference(number: int) -> Reference:
    """Draw the reference that has this number."""
    rng = np.random.default_rng([2015, number])
    n_rows = round(_size(rng, *_pick(rng, _ROWS)))
    dimension = round(_size(rng, *_pick(rng, _DIMENSIONS)))
    if n_rows > _MANY_ROWS:
        dimension = min(dimension, round(_size(rng, 10, 60)))
    points = _pick(rng, _DENSITIES)(rng, n_rows, dimension)
    for change, chance in _CHANGES:
        if rng.random() < chance:
            points = change(rng, points, dimension)
    return Reference(points, dimension)


def _pick(rng: Generator, weights: Mapping[T, int]) -> T:
    shares = np.array(list(weights.values())) / sum(weights.values())
    return list(weights)[rng.choice(len(shares), p=shares)]


def _size(rng: Generator, low: float, high: float) -> float:
    """Draw a number whose logarithm is uniform."""
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _reach(points: np.ndarray) -> float:
    """Measure the typical distance to a point's last neighbour."""
    distances = np.partition(cdist(points[:_PROBES], points), NEIGHBORS, axis=1)
    return float(np.median(distances[:, NEIGHBORS]))


def _spread(points: np.ndarray) -> float:
    """Measure the typical distance from the mean."""
    return math.sqrt(points[:500].var(axis=0).sum())


def _cube(rng: Generator, n: int, d: int) -> np.ndarray:
    return rng.random((n, d))


def _normal(rng: Generator, n: int, d: int) -> np.ndarray:
    return rng.normal(size=(n, d))


def _sphere(rng: Generator, n: int, d: int) -> np.ndarray:
    points = rng.normal(size=(n, d + 1))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def _ball(rng: Generator, n: int, d: int) -> np.ndarray:
    return _sphere(rng, n, d + 1)[:, :d]


def _faces_of_a_cube(rng: Generator, n: int, d: int) -> np.ndarray:
    points = rng.random((n, d + 1))
    points[np.arange(n), rng.integers(d + 1, size=n)] = rng.integers(2, size=n)
    return points


def _cylinder(rng: Generator, n: int, d: int) -> np.ndarray:
    """Draw a cube of which some sides, or all, are closed into circles."""
    closed, straight = np.hsplit(rng.uniform(0, 2 * np.pi, (n, d)), [rng.integers(1, d + 1)])
    return np.hstack([np.cos(closed), np.sin(closed), straight / 2])


def _skewed(rng: Generator, n: int, d: int) -> np.ndarray:
    return rng.beta(_size(rng, 0.5, 3), _size(rng, 0.5, 10), (n, d))


def _heavy_tailed(rng: Generator, n: int, d: int) -> np.ndarray:
    return rng.standard_t(_size(rng, 3, 20), (n, d))


def _uneven(rng: Generator, n: int, d: int) -> np.ndarray:
    """Draw normal rows, each with a scale of its own."""
    return rng.normal(size=(n, d)) * rng.lognormal(0, rng.uniform(0.1, 0.5), (n, 1))


def _correlated(rng: Generator, n: int, d: int) -> np.ndarray:
    """Draw columns that share a factor, and level off at both ends."""
    shared = rng.normal(size=(n, 1)) * rng.uniform(0.3, 1.2)
    return special.expit(rng.uniform(0.5, 2) * (rng.normal(size=(n, d)) + shared))


def _clusters(rng: Generator, n: int, d: int) -> np.ndarray:
    count = rng.integers(2, 3 + min(n // 60, 10))
    labels = rng.integers(count, size=n)
    centres = rng.normal(size=(count, d)) * _size(rng, 0.5, 5)
    widths = rng.lognormal(0, 0.3, (count, 1)) * rng.lognormal(0, 0.2, (count, d))
    return centres[labels] + widths[labels] * rng.normal(size=(n, d))


def _stretch(rng: Generator, points: np.ndarray, d: int) -> np.ndarray:
    """Make some columns up to six times as wide as others."""
    return points * _size(rng, 1.2, 6) ** rng.random(points.shape[1])


def _coil(rng: Generator, points: np.ndarray, d: int) -> np.ndarray:
    """Roll the first column into a spiral, whose next layer a neighbourhood may reach."""
    if d > 3 or len(points) < 200:  # There would be no room for a second layer.
        return points
    along = points[:, 0] - points[:, 0].min()
    gap = _reach(points) * _size(rng, 0.35, 1.5)
    core = gap * _size(rng, 1, 6)
    radius = np.sqrt(along * gap / np.pi + core**2)
    angle = 2 * np.pi * radius / gap
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle), points[:, 1:]])


def _bend(rng: Generator, points: np.ndarray, d: int) -> np.ndarray:
    """Add columns that are smooth functions of the others, which keeps the dimension."""
    width = points.shape[1]
    count = min(math.ceil(d * _size(rng, 0.3, 6) + _size(rng, 0.1, 10)), 150)
    weights = rng.normal(size=(width, count))
    if rng.random() < 0.5:  # Each new column depends on only one or two.
        weights *= rng.random((width, count)).argsort(axis=0) < rng.integers(1, 3)
    weights /= np.linalg.norm(weights, axis=0)
    # The phase turns by up to 1.7 radians within a neighbourhood, or by about one over the data.
    frequency = _size(rng, 0.2, 1.7) / _reach(points)
    if rng.random() < 0.5:
        frequency = min(frequency, _size(rng, 0.5, 2.5) / _spread(points))
    phases = frequency * math.sqrt(width) * (points - points.mean(axis=0)) @ weights
    bent = _pick(rng, _CURVES)(rng, phases)

    near = np.argsort(cdist(points[:_PROBES], points), axis=1)[:, :NEIGHBORS]
    old_step = np.linalg.norm(points[near] - points[:_PROBES, None])
    new_step = np.linalg.norm(bent[near] - bent[:_PROBES, None])
    # A few long columns would flatten the manifold until its other directions looked like noise.
    most = 5 if count >= 2 * d else 2
    gain = _size(rng, 0.4, most) / max(float(new_step / old_step), 0.1 * frequency)
    return np.hstack([points, gain * bent])


def _waves(rng: Generator, phases: np.ndarray) -> np.ndarray:
    return np.sin(phases + rng.uniform(0, 2 * np.pi, phases.shape[1]))


def _circles(rng: Generator, phases: np.ndarray) -> np.ndarray:
    return np.hstack([np.sin(phases), np.cos(phases)])


def _steps(rng: Generator, phases: np.ndarray) -> np.ndarray:
    columns = np.arange(phases.shape[1])
    return np.tanh(phases - phases[rng.integers(len(phases), size=len(columns)), columns])


def _products(rng: Generator, phases: np.ndarray) -> np.ndarray:
    first, second = rng.normal(size=(2, phases.shape[1])) * phases.std(axis=0)
    return (phases + first) * np.roll(phases + second, 1, axis=1)


def _blur(rng: Generator, points: np.ndarray, d: int) -> np.ndarray:
    """Add normal noise to every column, and often to up to 100 new ones."""
    if rng.random() < 0.6 and len(points) < _MANY_ROWS:
        points = np.pad(points, ((0, 0), (0, round(_size(rng, 1, 100)))))
    reach = _reach(points)
    # Noise that is as wide as a neighbourhood's own axes is a dimension like them.
    widest = 0.6 * reach / math.sqrt(d + 2)
    longest = min(2 * reach, 0.5 * _spread(points))
    most = min(widest, longest / math.sqrt(points.shape[1]))
    share = _size(rng, *_pick(rng, {(0.02, 0.3): 1, (0.3, 1): 1}))
    return points + share * most * rng.standard_normal(points.shape, np.float32)


def _round(rng: Generator, points: np.ndarray, d: int) -> np.ndarray:
    """Round to a grid, as ratings, counts and answers of yes or no are."""
    step = _reach(points) / math.sqrt(points.shape[1]) * _size(rng, 0.3, 3)
    rounded = np.unique(np.floor((points - np.median(points, axis=0)) / step), axis=0)
    return rng.permutation(rounded) if len(rounded) > 2 * NEIGHBORS else points


def _repeat(rng: Generator, points: np.ndarray, d: int) -> np.ndarray:
    """Make up to a tenth of the points near copies of others."""
    count = math.ceil(len(points) * _size(rng, 0.005, 0.1))
    jitter = _reach(points) * _size(rng, 0.001, 0.2) / math.sqrt(points.shape[1])
    copies = points[:count] + jitter * rng.normal(size=points[:count].shape)
    return rng.permutation(np.vstack([points[:-count], copies]))


_DENSITIES = {
    _cube: 6,
    _normal: 4,
    _sphere: 2,
    _ball: 1,
    _faces_of_a_cube: 1,
    _cylinder: 1,
    _skewed: 2,
    _heavy_tailed: 1,
    _uneven: 1,
    _correlated: 1,
    _clusters: 2,
}
_CURVES = {_waves: 1, _circles: 1, _steps: 1, _products: 1}
# Each change in turn, with its chance.
_CHANGES = (
    (_stretch, 0.4),
    (_coil, 0.15),
    (_bend, 0.6),
    (_blur, 0.45),
    (_round, 0.07),
    (_repeat, 0.04),
)
