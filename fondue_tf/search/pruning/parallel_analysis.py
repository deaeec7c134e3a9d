"""Horn's parallel analysis, the usual linear count of a table's factors."""

import numpy as np

from fondue_tf.data.dataset import Part
from fondue_tf.preprocessing import Schema
from fondue_tf.preprocessing.base import dense_sample
from fondue_tf.records.seeds import generator
from fondue_tf.search.pruning.loadings import linear_view

_ROWS = 5_000
# The budget for all shuffles, in multiplications. It leaves a large table few shuffles, which is
# enough because their eigenvalues hardly differ.
_WORK = 2e9


def linear_dim(part: Part, fitted: Schema, seed: int) -> int:
    """Count the leading eigenvalues above the 95th percentile of those of shuffled columns."""
    values, owners, _ = linear_view(dense_sample(part, _ROWS, fitted), fitted)
    rng, shuffles = generator(seed, "shuffles"), _WORK // (values.size * min(values.shape))
    order = np.tile(np.arange(len(values)), (owners[-1] + 1, 1))
    chance = [
        _eigenvalues(np.take_along_axis(values.T, rng.permuted(order, axis=1)[owners], axis=1))
        for _ in range(int(np.clip(shuffles, 1, 20)))
    ]
    beats = _eigenvalues(values) > 1.001 * np.quantile(chance, 0.95, axis=0) + 1e-3
    return int(np.cumprod(beats).sum())


def _eigenvalues(values: np.ndarray) -> np.ndarray:
    tall = values if values.shape[0] > values.shape[1] else values.T
    return np.linalg.eigvalsh(tall.T @ tall)[::-1]
