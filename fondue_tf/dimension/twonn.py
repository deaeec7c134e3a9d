"""The two-nearest-neighbours estimator of Facco et al."""

import numpy as np

from fondue_tf.dimension import formulas
from fondue_tf.dimension.base import Estimator
from fondue_tf.errors import ConfigError, check_real


class TwoNN(Estimator):
    """Estimates the dimension from the ratio r of each point's two least distances (Facco, 2017).

    The ratios follow F(r) = 1 − r^−d, FONDUE's equation 7, so d is the slope through the origin of
    −log(1 − F) against log r. The i-th smallest of N ratios has F = i/N.

    Args:
        discard_fraction: The part of the largest ratios left out of the fit. The very largest
            always is, since its F is 1.

    >>> plane = np.random.default_rng(0).uniform(size=(900, 2)) @ np.eye(2, 7)
    >>> round(TwoNN().fit(plane).dimension_)
    2
    """

    def __init__(self, *, discard_fraction: float = 0.1) -> None:
        self.discard_fraction = discard_fraction

    def neighbors_needed(self) -> int:
        if check_real("discard_fraction", self.discard_fraction, zero=True, high=1) == 1:
            raise ConfigError("discard_fraction must be below 1, or no ratio is left to fit.")
        return 2

    def estimate(self, log_distances: np.ndarray) -> tuple[float, float]:
        return formulas.twonn(log_distances, discard_fraction=self.discard_fraction)
