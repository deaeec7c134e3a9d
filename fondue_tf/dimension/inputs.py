"""Turns a sample of a dataset's rows into the points whose distances are measured."""

from typing import Any

import numpy as np

from fondue_tf.data.dataset import Part
from fondue_tf.data.sparse import SparseRows
from fondue_tf.datasets import Dataset
from fondue_tf.dimension.distance_matrix import check_square
from fondue_tf.errors import ConfigError, listing, warn
from fondue_tf.preprocessing.tables import TableScaling, column_moments

_COUNTS_PER_ROW = 10_000  # The usual total in single-cell work.

# Columns dominate when at most a quarter of them hold nine tenths of the variance, and each is
# ten times as wide as the typical one of the rest.
_DOMINANT_SHARE = 0.9
_DOMINANT_RATIO = 10


def is_standardised(data: Dataset, metric: str) -> bool:
    """Say whether the columns are standardised. By default only a table file's or frame's are.

    Under the cosine metric they aren't by default, since standardising would change the angles.
    """
    is_table = bool(data.columns) and not data.is_counts
    return data.scale == "standard" or (data.scale is None and is_table and metric == "euclidean")


def describe(data: Dataset, metric: str) -> str:
    """Say what `points_of` does to the values, as the end of a sentence that names the data."""
    if _is_normalised(data):
        return f"; scaled to {_COUNTS_PER_ROW:,} counts a row, and logged"
    return "; columns standardised" if is_standardised(data, metric) else ""


def points_of(sample: Part, metric: str = "euclidean") -> Any:
    """Return the rows, scaled and with missing values filled. A sparse matrix stays sparse."""
    if metric == "precomputed":
        return _distances_of(sample)
    data = sample.data
    standardise = is_standardised(data, metric)
    if data.is_image:
        return sample.read()
    if isinstance(data.inputs, SparseRows):
        return _sparse_points(sample, data.inputs.matrix[sample.rows], standardise)
    if _is_normalised(data):
        return np.log1p(sample.read() * _row_factors(sample)[:, None])
    values = sample.read()
    if data.scale is None and not standardise:
        _warn_if_dominated(column_moments(sample)[1])
    if standardise or data.categories or np.isnan(values).any():
        return TableScaling.fit(sample, standardise=standardise).transform(values)
    return values


def _distances_of(sample: Part) -> np.ndarray:
    """Return the distances among the sample's rows, from a dataset that is a matrix of them."""
    data = sample.data
    if data.scale == "standard":
        raise ConfigError("Distances can't be standardised. Leave out `scale`.")
    values = data.inputs.matrix if isinstance(data.inputs, SparseRows) else data.inputs[:]
    matrix = check_square(values)
    return matrix if len(sample.rows) == len(matrix) else matrix[np.ix_(sample.rows, sample.rows)]


def _is_normalised(data: Dataset) -> bool:
    return data.is_counts and data.totals is not None and data.scale is None


def _row_factors(sample: Part) -> np.ndarray:
    """Return the factors that scale all rows to the same total, removing sequencing depth."""
    return _COUNTS_PER_ROW / np.maximum(np.asarray(sample.data.totals)[sample.rows], 1)


def _sparse_points(sample: Part, matrix: Any, standardise: bool) -> Any:
    """Scale a copy of some sparse rows. They aren't centred, since that changes no distance."""
    data = sample.data
    matrix.sum_duplicates()
    if _is_normalised(data):
        factors = np.repeat(_row_factors(sample), np.diff(matrix.indptr))
        matrix.data = np.log1p(matrix.data * factors)
        return matrix
    deviations = _sparse_deviations(matrix)
    if standardise:
        matrix.data = matrix.data / np.where(deviations > 0, deviations, 1)[matrix.indices]
    elif data.scale is None:
        _warn_if_dominated(deviations)
    return matrix


def _sparse_deviations(matrix: Any) -> np.ndarray:
    """Return each column's standard deviation."""

    def means_of(weights: np.ndarray) -> np.ndarray:
        return np.bincount(matrix.indices, weights, minlength=matrix.shape[1]) / matrix.shape[0]

    values = matrix.data.astype(np.float64)
    unit = np.abs(values).max(initial=0) or 1.0  # The squares then don't overflow.
    values /= unit
    means, zeros = means_of(values), 1 - means_of(np.ones(len(values)))
    deviations = np.sqrt(means_of((values - means[matrix.indices]) ** 2) + zeros * means**2)
    deviations[deviations < 1e-12 * np.abs(means)] = 0  # A constant column, but for rounding.
    return unit * deviations


def _warn_if_dominated(deviations: np.ndarray) -> None:
    order = np.argsort(-deviations)[: np.count_nonzero(deviations)]
    if len(order) < 2:
        return
    widths = deviations[order] / deviations[order[0]]
    count = int(np.searchsorted(np.cumsum(widths**2), _DOMINANT_SHARE * np.sum(widths**2))) + 1
    if count > max(1, len(order) // 4):
        return
    if widths[count - 1] > _DOMINANT_RATIO * np.median(widths[count:]):
        listed = listing([str(column) for column in sorted(order[:count])])
        warn(
            f"A few columns dominate the distances ({count} of {len(deviations)}: {listed}, "
            "counting from 0), so the estimate may be too low. If the columns are in different "
            "units, pass --scale=standard; to keep them as they are, --scale=none."
        )
