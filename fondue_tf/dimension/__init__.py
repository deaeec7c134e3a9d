"""Nearest neighbours, and the estimators of intrinsic dimension built on them.

The estimator classes are imported on first use, since they import scikit-learn, which is slow.
`calibration`, `pairs` and `signature` are exported for the script that makes the table.
"""

import importlib
from typing import TYPE_CHECKING, Any

from fondue_tf.dimension import calibration, pairs, signature
from fondue_tf.dimension.local_plot import plot_local
from fondue_tf.dimension.measure import estimate_dimension, intrinsic_dimension
from fondue_tf.dimension.neighbors import Neighbors, nearest_neighbors
from fondue_tf.dimension.scales import plot_scales

if TYPE_CHECKING:
    from fondue_tf.dimension.base import Estimator
    from fondue_tf.dimension.calibrated import Calibrated
    from fondue_tf.dimension.gride import GRIDE
    from fondue_tf.dimension.mle import MLE
    from fondue_tf.dimension.twonn import TwoNN

__all__ = [
    "GRIDE",
    "MLE",
    "Calibrated",
    "Estimator",
    "Neighbors",
    "TwoNN",
    "calibration",
    "estimate_dimension",
    "intrinsic_dimension",
    "nearest_neighbors",
    "pairs",
    "plot_local",
    "plot_scales",
    "signature",
]

_MODULES = {
    "Calibrated": "calibrated",
    "Estimator": "base",
    "GRIDE": "gride",
    "MLE": "mle",
    "TwoNN": "twonn",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
