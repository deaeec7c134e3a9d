"""Nearest neighbours, and the estimators of intrinsic dimension built on them."""

from fondue_tf.dimension.base import Estimator
from fondue_tf.dimension.measure import estimate_dimension, intrinsic_dimension
from fondue_tf.dimension.mle import MLE
from fondue_tf.dimension.neighbors import Neighbors, nearest_neighbors
from fondue_tf.dimension.twonn import TwoNN

__all__ = [
    "MLE",
    "Estimator",
    "Neighbors",
    "TwoNN",
    "estimate_dimension",
    "intrinsic_dimension",
    "nearest_neighbors",
]
