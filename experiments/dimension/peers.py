"""scikit-dimension's estimators, with their default settings."""

from collections.abc import Callable
from typing import Any

import numpy as np
import skdim
from scipy.spatial.distance import cdist

_ESS_NEIGHBORS = 100  # Its default.
# ESS is a mean over every row's neighbourhood, which takes over a minute for 2,500 rows.
_ESS_NEIGHBORHOODS = 30

# DANCo simulates a ball of each dimension, which serves all data with as many rows.
_danco_calibrations: dict[int, Any] = {}


def danco(points: np.ndarray) -> float:
    """Run DANCo, unrounded, and keep its simulations for the next call."""
    known = _danco_calibrations.get(len(points))
    fitted = skdim.id.DANCo(calibration_data=known, random_state=len(points)).fit(points)
    _danco_calibrations[len(points)] = fitted.calibration_data_
    return float(fitted.dimension_)


def ess(points: np.ndarray) -> float:
    """Average the expected simplex skewness over the neighbourhoods of some random rows."""
    centres = np.random.default_rng(0).choice(points, _ESS_NEIGHBORHOODS, replace=False)
    nearest = np.argsort(cdist(centres, points), axis=1)[:, 1 : _ESS_NEIGHBORS + 1]
    estimator = skdim.id.ESS(random_state=0)
    return float(np.mean([estimator.fit_once(points[rows]).dimension_ for rows in nearest]))


def twonn(points: np.ndarray) -> float:
    """Run TwoNN."""
    return float(skdim.id.TwoNN().fit(points).dimension_)


PEERS: dict[str, Callable[[np.ndarray], float]] = {"DANCo": danco, "ESS": ess, "TwoNN": twonn}
