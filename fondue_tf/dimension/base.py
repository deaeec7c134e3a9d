"""What the dimension estimators share."""

import abc
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from fondue_tf.dimension.neighbors import Neighbors, nearest_neighbors
from fondue_tf.errors import ConfigError, DataError

# Distances are good to about a millionth, so a smaller log-ratio is a tie.
TIE = 2e-6


class Estimator(BaseEstimator, abc.ABC):
    """An estimator of intrinsic dimension from the distances to nearest neighbours.

    Attributes:
        dimension_: The estimate.
        standard_error_: Its sampling error. It says nothing of the estimator's bias.
        rows_: The distinct rows used, as positions in the input.
        n_samples_: How many they are.
        n_features_in_: The columns, after flattening.
        n_duplicates_: The rows dropped as duplicates.
    """

    @abc.abstractmethod
    def neighbors_needed(self) -> int:
        """Check the parameters, and return how many neighbours of each point the estimate uses."""

    @abc.abstractmethod
    def estimate(self, log_distances: np.ndarray) -> tuple[float, float]:
        """The dimension and its standard error, from (points, neighbours) sorted log-distances."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Estimate the dimension of an array's rows, or from their `Neighbors`. `y` is ignored."""
        k = self.neighbors_needed()
        neighbors = X if isinstance(X, Neighbors) else nearest_neighbors(X, k)
        if neighbors.distances.shape[1] < k:
            raise ConfigError(
                f"{self!r} needs {k} neighbours, and only {neighbors.distances.shape[1]} were "
                f"found. Call nearest_neighbors(data, {k})."
            )
        self.dimension_, self.standard_error_ = self.estimate(np.log(neighbors.distances[:, :k]))
        self.rows_ = neighbors.rows
        self.n_samples_ = len(neighbors.rows)
        self.n_features_in_ = neighbors.n_features
        self.n_duplicates_ = neighbors.n_duplicates
        return self


def all_tied(which: str, remedy: str) -> DataError:
    """The error for data on which an estimate would be infinite."""
    return DataError(
        f"The dimension is undefined: {which} have all their nearest neighbours at one distance, "
        f"as on a grid or in one-hot data. {remedy}"
    )
