"""Predicts a table's missing inputs from the others, as one multivariate normal would.

The latents keep only what many columns share. This also keeps what two or three do.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from fondue_tf.datasets.blocks import chunks
from fondue_tf.datasets.preprocessing import Batch
from fondue_tf.datasets.preprocessing.column_schema import ColumnSchema

_WIDEST = 150  # inputs. The model stores a number for each pair of them.
_ITERATIONS = 4
_PRIOR_ROWS = 2  # imagined rows of the schema's factor analysis, for each input


def fit(schema: ColumnSchema, batch: Batch) -> tuple[float, ...]:
    """Fit the inputs' covariance by EM, and return the triangle of its Cholesky factor.

    A wide table gets nothing, and keeps the guesses of its schema's factor analysis.
    """
    (count, width), loadings = batch.inputs.shape, np.array(schema.loadings)
    if width > _WIDEST:
        return ()
    values, is_missing = _centred(schema, batch)
    covariance = prior = loadings @ loadings.T + np.diag(schema.noise)
    imagined = _PRIOR_ROWS * width
    for _ in range(_ITERATIONS if is_missing.any() else 1):
        unknown = _condition(values, is_missing, np.linalg.inv(covariance))
        covariance = (values.T @ values + unknown + imagined * prior) / (count + imagined)
    return tuple(np.linalg.cholesky(covariance)[np.tril_indices(width)].round(7).tolist())


def fill(schema: ColumnSchema, triangle: Sequence[float], batch: Batch) -> np.ndarray:
    """Return the inputs with each missing one replaced by its mean, given the rest of its row."""
    values, is_missing = _centred(schema, batch)
    if triangle:
        factor = np.zeros((len(schema.centre),) * 2)
        factor[np.tril_indices_from(factor)] = triangle
        _condition(values, is_missing, np.linalg.inv(factor @ factor.T))
    return values + schema.centre


def _centred(schema: ColumnSchema, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    return np.asarray(batch.inputs) - schema.centre, np.asarray(batch.mask)[:, schema.owners] == 0


def _condition(values: np.ndarray, is_missing: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Put the means of the missing values in place, and return the sum of their covariances."""
    pulls, width = np.where(is_missing, 0, values) @ precision, len(precision)
    total = np.zeros(width * width)
    for rows, places in _by_count(is_missing):
        pairs = places[:, :, None] * width + places[:, None]
        covariances = np.linalg.inv(precision.take(pairs))
        values[rows, places] = -np.einsum("nij,nj->ni", covariances, pulls[rows, places])
        total += np.bincount(pairs.ravel(), covariances.ravel(), len(total))
    return total.reshape(width, width)


def _by_count(is_missing: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Give a column of rows that miss equally many values, and where each misses them."""
    counts = is_missing.sum(axis=1)
    for count in np.unique(counts[counts > 0]).tolist():
        alike = np.flatnonzero(counts == count)
        for span in chunks(len(alike), count**2, 2**21):
            yield alike[span, None], is_missing[alike[span]].nonzero()[1].reshape(-1, count)
