"""The calibrated estimator, which is the default of `fondue dimension`."""

import numpy as np

from fondue_tf.dimension import calibration, signature
from fondue_tf.dimension.base import NeighborsEstimator
from fondue_tf.dimension.formulas import Reading
from fondue_tf.dimension.neighbors import Neighbors
from fondue_tf.errors import check_integer
from fondue_tf.records.limits import MAX_SEED


class Calibrated(NeighborsEstimator):
    """Corrects the MLE by what it reads on manifolds of known dimension that look like the data.

    It uses the distances to 20 neighbours, and the shapes of some neighbourhoods. Its
    `standard_error_` covers the bias as well as the sampling.

    Args:
        seed: Seeds the choice of those neighbourhoods.

    >>> cube = np.random.default_rng(0).uniform(size=(900, 12)) @ np.eye(12, 30)
    >>> round(Calibrated().fit(cube).dimension_)
    12
    """

    def __init__(self, *, seed: int = 0) -> None:
        self.seed = seed

    def neighbors_needed(self) -> int:
        check_integer("seed", self.seed, 0, MAX_SEED)
        return signature.NEIGHBORS

    def from_neighbors(self, neighbors: Neighbors, queries: np.ndarray) -> Reading:
        return calibration.calibrated(neighbors, queries, self.seed)
