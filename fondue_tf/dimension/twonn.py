"""The two-nearest-neighbours estimator of Facco et al."""

import numpy as np

from fondue_tf.dimension.base import TIE, Estimator, all_tied
from fondue_tf.errors import ConfigError, check_real


class TwoNN(Estimator):
    """The dimension from the ratio r of each point's two least distances (Facco et al., 2017).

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
        n = len(log_distances)
        kept = int(np.clip(n * (1 - self.discard_fraction), 1, n - 1))
        x = np.sort(log_distances[:, 1] - log_distances[:, 0])[:kept]
        if x[-1] < TIE:
            raise all_tied("nearly all rows", "Use the mle estimator, which looks further.")
        y = -np.log1p(-np.arange(1, kept + 1) / n)
        # By Rényi's representation, sorted exponentials are sums of independent ones, the j-th
        # divided by n − j + 1. That gives the variance of the slope under the model.
        weights = np.cumsum(y[::-1])[::-1] / (n - np.arange(kept))
        dimension = x @ y / (x @ x)
        return float(dimension), float(dimension * np.linalg.norm(weights) / (y @ y))
