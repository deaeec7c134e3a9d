"""The generalised ratios estimator of Denti et al."""

import numpy as np

from fondue_tf.dimension import formulas
from fondue_tf.dimension.base import Estimator
from fondue_tf.errors import check_integer


class GRIDE(Estimator):
    """Estimates the dimension at a chosen scale (Denti, Doimo, Laio and Mira, 2022).

    It uses μ, the distance to neighbour 2n over that to neighbour n, and finds the d that makes the
    ratios most likely under their density:

        d (μᵈ − 1)ⁿ⁻¹ / (μ^((2n−1)d+1) B(n, n))

    The nearer neighbours play no part, so a larger n looks past noise. At n = 1 this is TwoNN's
    model. The standard error is from the Fisher information, and treats the points as independent.

    Args:
        n_neighbors: 2n. If it is odd, n is rounded down, and the density is the general one.

    >>> plane = np.random.default_rng(0).uniform(size=(900, 2)) @ np.eye(2, 7)
    >>> round(GRIDE().fit(plane).dimension_)
    2
    """

    def __init__(self, n_neighbors: int = 20) -> None:
        self.n_neighbors = n_neighbors

    def neighbors_needed(self) -> int:
        return check_integer("k (n_neighbors)", self.n_neighbors, 2)

    def estimate(self, log_distances: np.ndarray) -> tuple[float, float]:
        return formulas.gride(log_distances)
