"""The base classes of the dimension estimators, which follow scikit-learn's conventions."""

import abc
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array

from fondue_tf import backend
from fondue_tf.dimension.formulas import Reading
from fondue_tf.dimension.neighbors import Neighbors, nearest_neighbors
from fondue_tf.errors import ConfigError, DataError


class NeighborsEstimator(BaseEstimator, abc.ABC):
    """An estimator of intrinsic dimension from nearest neighbours.

    Attributes:
        dimension_: The estimate.
        standard_error_: Its error. Only `Calibrated`'s includes the estimator's bias.
        rows_: The distinct rows used, as positions in the input.
        n_samples_: How many they are.
        n_features_in_: The columns, after flattening.
        feature_names_in_: Their names, if the data was a DataFrame whose names are all text.
        n_duplicates_: The rows dropped as duplicates.
    """

    @abc.abstractmethod
    def neighbors_needed(self) -> int:
        """Check the parameters, and return how many neighbours of each point the estimate uses."""

    @abc.abstractmethod
    def from_neighbors(self, neighbors: Neighbors, queries: np.ndarray) -> Reading:
        """Estimate the dimension around the points at some positions."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Estimate the dimension of an array's rows, or from their `Neighbors`. `y` is ignored."""
        k = self.neighbors_needed()
        neighbors = X if isinstance(X, Neighbors) else nearest_neighbors(_checked(X), k)
        if neighbors.distances.shape[1] < k:
            raise ConfigError(
                f"{self!r} needs {k} neighbours, and only {neighbors.distances.shape[1]} were "
                f"found. Call nearest_neighbors(data, {k})."
            )
        reading = self.from_neighbors(neighbors, np.arange(len(neighbors.rows)))
        self.dimension_ = reading.dimension
        self.standard_error_ = reading.standard_error
        self.rows_ = neighbors.rows
        self.n_samples_ = len(neighbors.rows)
        self.n_features_in_ = neighbors.n_features
        self.n_duplicates_ = neighbors.n_duplicates
        self.__dict__.pop("feature_names_in_", None)
        names = list(getattr(X, "columns", ()))
        if names and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, object)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.three_d_array = True
        return tags


class Estimator(NeighborsEstimator):
    """An estimator that needs only the distances to the neighbours."""

    @abc.abstractmethod
    def estimate(self, log_distances: np.ndarray) -> tuple[float, float]:
        """Return the dimension and its standard error from each point's sorted log-distances."""

    def from_neighbors(self, neighbors: Neighbors, queries: np.ndarray) -> Reading:
        distances = neighbors.distances[queries, : self.neighbors_needed()]
        return Reading(*self.estimate(np.log(distances)))


class _DataTypeError(DataError, TypeError):
    """The data holds objects that aren't numbers, for which scikit-learn expects a TypeError."""


def _checked(data: Any) -> Any:
    """Refuse data that isn't an array of numbers, with scikit-learn's own words for the cause."""
    if backend.is_tensor(data):
        return data
    try:
        return check_array(
            data if issparse(data) else np.asarray(data),
            accept_sparse=True,
            ensure_all_finite=False,
            ensure_2d=False,
            allow_nd=True,
        )
    except (TypeError, ValueError) as error:
        kind = _DataTypeError if isinstance(error, TypeError) else DataError
        cause = str(error).partition("\n")[0]  # The rest may be the whole array.
        raise kind(
            f"The data must be real numbers, in rows of one length, and not empty: {cause}"
        ) from error
