"""Holds points that are known only by a matrix of their distances."""

import math
from typing import Any

import numpy as np

from fondue_tf.data.blocks import check_finite, chunks
from fondue_tf.dimension.pairs import gram_matrices, smallest
from fondue_tf.dimension.points import Points, constant_data_error
from fondue_tf.errors import DataError, warn
from fondue_tf.readers.arrays import as_numbers

# The error allowed for a file's digits or float32 products, as a share of the largest distance.
_ROUNDING = 1e-3
_CHECKED_POINTS = 200  # How many points are sampled to judge the kind of distance.
# Euclidean distances give a Gram matrix with no negative eigenvalue. This share of its trace is
# allowed for rounding.
_NEGATIVE_SHARE = 0.03
# A path through a third point is a shortcut if it is shorter than this share of the direct
# distance.
_DETOUR = 0.95
# A metric has no shortcuts, but rounding may give one to this share of the pairs.
_SHORTCUT_SHARE = 0.02
_FLAT = 0.75  # Points are flat if they need fewer dimensions than this share of their number.
_NULL = 1e-5  # An eigenvalue below this share of the mean eigenvalue counts as zero.


class DistanceMatrix(Points):
    """A view of a square matrix of distances. A point's coordinates are its row of the matrix.

    Attributes:
        is_euclidean: Whether straight lines between some points could have these lengths.
    """

    def __init__(self, data: Any) -> None:
        matrix = check_square(data)
        check_finite(matrix)
        largest = float(matrix.max())
        _check_distances(matrix, _ROUNDING * largest)
        if largest == 0:
            raise constant_data_error(len(matrix))
        self.n_rows = self.n_features = self.width = len(matrix)
        self.scale = 2.0 ** -max(math.frexp(largest)[1], -1000)
        self.epsilon = 0.0  # The distances are taken as they are.
        self.rows = self.first = np.arange(len(matrix))  # The search finds the duplicates.
        self._matrix = matrix
        self._columns = None
        drawn = np.random.default_rng(0).permutation(len(matrix))[:_CHECKED_POINTS]
        (squared,) = self.among(drawn[None])
        self.is_euclidean = _is_euclidean(squared)
        if not self.is_euclidean:
            _check_not_squared(np.sqrt(squared))

    def among(self, groups: np.ndarray) -> np.ndarray:
        rows = self.rows[groups]
        distances = self._matrix[rows[:, :, None], rows[:, None, :]].astype(np.float64) * self.scale
        return np.where(rows[:, :, None] == rows[:, None, :], 0, distances * distances.mT)

    def nearest(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Find each point's `k` nearest others, as sorted scaled distances and as indices."""
        distances = np.empty((len(self), k))
        indices = np.empty((len(self), k), np.intp)
        for part in chunks(len(self), self.n_rows):
            block = self.take(part).take(self.rows, axis=1)
            np.fill_diagonal(block[:, part], np.inf)
            indices[part] = smallest(block, k)
            distances[part] = np.take_along_axis(block, indices[part], axis=1)
        return distances, indices


def check_square(data: Any) -> np.ndarray:
    """Return a dense square matrix of numbers, or refuse anything else."""
    if hasattr(data, "tocsr"):
        raise DataError(
            "`metric=precomputed` needs the distance of every pair, and a sparse matrix leaves "
            "most out. Give a dense matrix, or the rows themselves."
        )
    matrix = as_numbers(data)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise DataError(
            f"`metric=precomputed` needs a square matrix of distances; got shape {matrix.shape}. "
            "SciPy's squareform makes one from the result of pdist."
        )
    return matrix


def _check_distances(matrix: np.ndarray, tolerance: float) -> None:
    if matrix.min() < 0 or matrix.diagonal().max() > tolerance:
        raise DataError(
            "The matrix doesn't hold distances, which are 0 on the diagonal and never negative. "
            "For similarities s between −1 and 1, such as cosines, give sqrt(2 − 2s)."
        )
    for part in chunks(len(matrix), len(matrix)):
        gaps = np.abs(np.subtract(matrix[part], matrix[:, part].T, dtype=np.float64))
        if gaps.max() > tolerance:
            raise DataError(
                "The matrix of distances isn't symmetric. Check that its rows and columns are in "
                "one order. If only one triangle is filled, add its transpose."
            )


def _is_euclidean(squared: np.ndarray) -> bool:
    spectrum = np.linalg.eigvalsh(gram_matrices(squared))
    return bool(-spectrum[spectrum < 0].sum() <= _NEGATIVE_SHARE * spectrum.sum())


def _check_not_squared(distances: np.ndarray) -> None:
    """Refuse the squares of Euclidean distances, and warn of what may be such squares.

    The square roots of Manhattan distances are Euclidean too, so that test isn't enough. But
    Manhattan distances obey the triangle inequality, and unless the values are discrete, their
    roots need as many dimensions as there are points.
    """
    if not _is_euclidean(distances):
        return
    shortest = np.array([(row[:, None] + distances).min(axis=0) for row in distances])
    shortcuts = shortest < _DETOUR * distances - _ROUNDING * distances.max()
    spectrum = np.linalg.eigvalsh(gram_matrices(distances))
    n_distinct = len(np.unique(distances, axis=0))
    is_flat = np.sum(spectrum > _NULL * spectrum.mean()) < _FLAT * n_distinct
    is_continuous = len(np.unique(distances.astype(np.float32))) > n_distinct**2 / 4
    if shortcuts.mean() > _SHORTCUT_SHARE or (is_flat and is_continuous):
        raise DataError(
            "The matrix holds squared distances, as 1 − cosine and 1 − correlation are, which "
            "would halve the dimension. Give its square root."
        )
    warn(
        "If the matrix holds squared distances, 1 − cosine or 1 − correlation, the estimate is "
        "half of what it should be. Give its square root in that case."
    )
