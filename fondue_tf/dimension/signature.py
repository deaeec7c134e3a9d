"""Sums up the neighbourhoods of some data in a few numbers, which the calibration looks up.

None of them changes when the data is moved, turned or scaled, and each looks only inside
neighbourhoods. The calibration's table holds the same numbers for manifolds of known dimension, so
any change here needs a new table: `python -m experiments.dimension.table`.
"""

import math

import numpy as np

from fondue_tf.dimension.formulas import TIE
from fondue_tf.dimension.pairs import gram_matrices

NEIGHBORS = 20
SHAPES = 128  # How many neighbourhoods' shapes are measured for each reference manifold.

# Thresholds for soft counts of principal axes: an axis counts as one half when its variance is this
# share of the typical axis's. Noise and curvature add short axes, so the differences between the
# counts measure those.
_AXIS_SHARES = (0.3, 0.1, 0.03, 0.001)
_NEAREST = 4
# The indices of every pair of neighbours in a shape, in which 0 is the point itself.
_PAIRS = np.add(np.triu_indices(NEIGHBORS, 1), 1)
# A step is capped at this many times its expected size, so that near copies can't dominate the
# mean.
_LONGEST_STEP = 4
LEAST_INVERSE = 1e-3  # A floor on 1 / dimension, far beyond any dimension in the table.

NAMES = (
    *("rows", "mle", "near_growth", "middle_growth", "ties", "unevenness", "lean", "angles"),
    *(f"axes_{share}" for share in _AXIS_SHARES),
    *("near_angles", "lean_spread", "axes_spread"),
)


def signature(n_rows: int, log_distances: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """Compute the numbers that `NAMES` lists.

    Args:
        n_rows: The distinct rows among which the neighbours were found.
        log_distances: (points, 20) each point's sorted log-distances to its neighbours.
        shapes: (some points, 21, 21) the squared distances among a point, which comes first, and
            its neighbours in order.
    """
    return np.array([math.log(n_rows), *_of_distances(log_distances), *_of_shapes(shapes)])


def _of_distances(log_distances: np.ndarray) -> list[float]:
    """Describe how the distance grows from one neighbour to the next."""
    inverse = (log_distances[:, -1].mean() - log_distances.mean()) * NEIGHBORS / (NEIGHBORS - 1)
    inverse = max(inverse, LEAST_INVERSE)

    def growth(near: int, far: int) -> float:
        """Compare a step with the MLE's forecast. Noise shortens it, and folds lengthen it."""
        expected = inverse * sum(1 / j for j in range(near, far))
        steps = log_distances[:, far - 1] - log_distances[:, near - 1]
        return np.minimum(steps / expected, _LONGEST_STEP).mean()

    ties = float(np.mean(np.diff(log_distances, axis=1) < TIE))
    # In a uniform density the radius varies only by chance, by about this much.
    chance = inverse / math.sqrt(NEIGHBORS)
    unevenness = math.log1p(log_distances[:, -1].std() / chance)
    return [-math.log(inverse), growth(1, 3), growth(3, 8), ties, unevenness]


def _of_shapes(shapes: np.ndarray) -> list[float]:
    """Describe the directions in which the neighbours lie."""
    shapes = shapes / shapes.mean(axis=(1, 2), keepdims=True)

    # Near an edge, or in a density's tail, the neighbours lean to one side.
    first, second = _PAIRS
    to_first = shapes[:, 0, first]
    to_second = shapes[:, 0, second]
    lengths = np.sqrt(np.maximum(to_first * to_second, np.finfo(float).eps))
    cosines = np.clip((to_first + to_second - shapes[:, first, second]) / (2 * lengths), -1, 1)
    lean = cosines.mean()
    lean_spread = cosines.mean(axis=1).std()
    # In d dimensions a squared cosine is about 1/d. Bends hardly change it among the nearest.
    near_angles = -math.log(np.mean(cosines[:, second <= _NEAREST] ** 2) + LEAST_INVERSE)

    variances = _axis_variances(shapes)
    typical = np.sum(variances**2, axis=1, keepdims=True)
    # In d dimensions this excess over that of orthogonal directions is about 1/d.
    angles = -math.log(max(typical.mean() - 1 / NEIGHBORS, LEAST_INVERSE))
    squares = (variances / typical) ** 2
    axes = [math.log((squares / (squares + share**2)).sum(axis=1).mean()) for share in _AXIS_SHARES]
    axes_spread = np.log(typical).std()
    return [lean, angles, *axes, near_angles, lean_spread, axes_spread]


def _axis_variances(shapes: np.ndarray) -> np.ndarray:
    """Return the share of each neighbourhood's variance that lies along each principal axis."""
    variances = np.maximum(np.linalg.eigvalsh(gram_matrices(shapes)), 0)
    return variances / variances.sum(axis=1, keepdims=True)
