"""The maximum-likelihood estimator of Levina and Bickel."""

import numpy as np

from fondue_tf.dimension import formulas
from fondue_tf.dimension.base import Estimator
from fondue_tf.errors import check_choice, check_integer, check_real
from fondue_tf.records.limits import MAX_SEED


class MLE(Estimator):
    """Estimates the intrinsic dimension by maximum likelihood (Levina and Bickel, 2004).

    With T_j the distance to a point's j-th neighbour, its estimate is FONDUE's equation 4:

        d = (k − correction) / Σ_{j<k} log(T_k / T_j)

    Args:
        n_neighbors: k.
        average: `inverse` averages 1/d over the points (MacKay and Ghahramani, 2005), and
            `arithmetic` averages d (equation 5).
        correction: 1 leaves the inverse average unbiased, and 2 the arithmetic one. The FONDUE
            paper's numbers come from `inverse` with 2.
        anchor_fraction: The part of the points that are queries, each against all the points.
        repeats: How many draws of the anchors to average. One neighbour search serves them all.
        seed: Seeds the draws.

    >>> plane = np.random.default_rng(0).uniform(size=(900, 2)) @ np.eye(2, 7)
    >>> round(MLE().fit(plane).dimension_)
    2
    """

    def __init__(
        self,
        n_neighbors: int = 20,
        *,
        average: str = "inverse",
        correction: int = 1,
        anchor_fraction: float = 1.0,
        repeats: int = 1,
        seed: int = 0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.average = average
        self.correction = correction
        self.anchor_fraction = anchor_fraction
        self.repeats = repeats
        self.seed = seed

    def neighbors_needed(self) -> int:
        check_choice("average", self.average, formulas.AVERAGES)
        check_real("anchor_fraction", self.anchor_fraction, high=1)
        check_integer("repeats", self.repeats)
        check_integer("seed", self.seed, 0, MAX_SEED)
        k = check_integer("k (n_neighbors)", self.n_neighbors, 2)
        check_integer("correction", self.correction, 0, k - 1)
        return k

    def estimate(self, log_distances: np.ndarray) -> tuple[float, float]:
        return formulas.mle(
            log_distances,
            average=self.average,
            correction=self.correction,
            anchor_fraction=self.anchor_fraction,
            repeats=self.repeats,
            seed=self.seed,
        )
