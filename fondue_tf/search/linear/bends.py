"""Tests whether a table bends, so that a linear model would miscount its factors.

On a bent surface some linear factors are functions of the others, or all of them lie on a thinner
surface, as those of a sphere do. Then the count is too high.
Columns that depend on each other without correlating, as those of a circle do, make it too low.
Coarse ratings mimic these a little. So each is measured against a twin of the table, which is drawn
from the linear model and cut into the same steps.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from fondue_tf.data.sampling import rank_scores, some
from fondue_tf.search.linear import ties
from fondue_tf.search.linear.factor_model import FactorModel

_MOST_ROWS = 5_000
_MOST_COLUMNS = 200
_PREDICTORS = (2, 4, 8)  # the strongest factors. Few rows can only afford the terms of a few.
_FARTHEST = 3.0  # deviations. The cube of a row beyond would decide a regression by itself.
_RIDGE = 3.0  # rows
_LEAST_NOISE = 0.01  # behind a tied column of the twin
_SURE = 2.0  # standard errors. Chance rarely gains anything on rows that are left out.
_SURE_OF_A_PAIR = 6.0  # standard errors, for any of thousands of pairs of columns

_MOST_FILLED = 8  # factors. Neighbours can't measure more dimensions.
_NEIGHBOR_ROWS = 1_500
_NEIGHBORS = (10, 60)  # Few stay on one turn of a roll, and many reach past the noise.
_THINNER_BY_CHANCE = 1.8  # over the root of the number of rows. It is about four standard errors.

# Styles of answering bend every real survey a little, and stay under these.
_BENT_SHARE = 0.2
_DEPENDENT = 0.4
_THINNER = 0.08


class Bends(NamedTuple):
    """How far a table is from linear. What chance could explain counts as 0.

    Attributes:
        share: The largest share of a factor that products and cubes of the others predict.
        dependence: The largest rank correlation of one column's size with another's value or size,
            in what the factors leave.
        thinness: The share of their dimensions that the factors don't fill.
    """

    share: float
    dependence: float
    thinness: float

    @property
    def are_large(self) -> bool:
        return self.share > _BENT_SHARE or self.dependence > _DEPENDENT or self.thinness > _THINNER


def measure_bends(values: np.ndarray, model: FactorModel, rng: np.random.Generator) -> Bends:
    """Measure the bends of standardised columns, given their factor analysis."""
    values = values[some(len(values), _MOST_ROWS)]
    tables = values, _twin(values, model, rng)
    scores = [model.scores(table) for table in tables]
    columns = some(values.shape[1], _MOST_COLUMNS)
    own, usual = (
        _size_correlations(table[:, columns] - each @ model.loadings[columns].T)
        for table, each in zip(tables, scores, strict=True)
    )
    dependence = float(np.max(own - usual))
    is_sure = dependence * np.sqrt(len(values)) > _SURE_OF_A_PAIR
    share = _bent_share(scores[0], scores[1], model.strengths)
    return Bends(share, dependence * is_sure, _thinness(scores[0], scores[1], model.strengths, rng))


def _thinness(
    scores: np.ndarray, twin: np.ndarray, strengths: np.ndarray, rng: np.random.Generator
) -> float:
    if not 1 < len(strengths) <= _MOST_FILLED:
        return 0.0
    rows = some(len(scores), _NEIGHBOR_ROWS)
    # Draws from the posterior are normal under the model, and unlike the scores they have no ties.
    doubt = rng.standard_normal(scores[rows].shape) / np.sqrt(1 + strengths)
    thinness = float(
        np.max(1 - _dimensions(scores[rows] + doubt) / _dimensions(twin[rows] + doubt))
    )
    return thinness if thinness > _THINNER_BY_CHANCE / np.sqrt(len(rows)) else 0.0


def _dimensions(points: np.ndarray) -> np.ndarray:
    """Return Levina and Bickel's estimate from each number of neighbours."""
    counts = np.minimum(_NEIGHBORS, len(points) // 2)
    logs = np.log(KDTree(points).query(points, counts.max() + 1)[0][:, 1:]).mean(axis=0)
    return np.array([1 / (logs[count - 1] - logs[: count - 1].mean()) for count in counts])


def _twin(values: np.ndarray, model: FactorModel, rng: np.random.Generator) -> np.ndarray:
    """Draw a linear table that has the same correlations, ties and gaps."""
    kept = ties.hermite_coefficients(values)[0]
    loadings = model.loadings / kept[:, None]
    noise = np.maximum(1 - np.square(loadings).sum(axis=1), _LEAST_NOISE)
    twin = rng.standard_normal((len(values), model.size)) @ loadings.T
    twin += np.sqrt(np.where(kept < 1, noise, model.noise)) * rng.standard_normal(values.shape)
    twin[np.isnan(values)] = np.nan
    for place in np.flatnonzero(kept < 1):
        twin[np.argsort(twin[:, place]), place] = np.sort(values[:, place])
    return twin


def _size_correlations(misses: np.ndarray) -> np.ndarray:
    sizes = rank_scores(np.abs(misses))
    found = np.abs(sizes.T @ np.stack([sizes, rank_scores(misses)])) / len(misses)
    return found * (1 - np.eye(misses.shape[1]))


def _bent_share(scores: np.ndarray, twin: np.ndarray, strengths: np.ndarray) -> float:
    size = len(strengths)
    if size < 2:
        return 0.0
    shares = np.zeros(size)
    for count in {min(each, size - 1) for each in _PREDICTORS}:
        # Each of the strongest is predicted from the rest of them, and all the weaker at once.
        leading = np.arange(count + 1)
        tasks = [(np.delete(leading, place), np.array([place])) for place in leading]
        tasks.append((leading[:count], np.arange(count + 1, size)))
        for known, asked in tasks:
            own, usual = (_gains(each[:, known], each[:, asked]) for each in (scores, twin))
            excess = own.mean(axis=0) - np.maximum(usual.mean(axis=0), 0)
            is_sure = excess > _SURE * own.std(axis=0) / np.sqrt(len(own))
            shares[asked] = np.maximum(shares[asked], excess * is_sure)
    reliabilities = strengths / (1 + strengths)  # The rest of a score is noise.
    return float(np.max(shares / np.maximum(reliabilities, 1e-9)))


def _gains(known: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """Return how much of each asked score's square is predicted, with its own row left out."""
    known, asked = (
        np.clip(each / np.maximum(each.std(axis=0), 1e-9), -_FARTHEST, _FARTHEST)
        for each in (known, asked)
    )
    first, second = np.triu_indices(known.shape[1])
    terms = np.hstack([known, known[:, first] * known[:, second], known * known * known])
    terms -= terms.mean(axis=0)
    asked = asked - asked.mean(axis=0)
    weights = terms @ np.linalg.inv(terms.T @ terms + _RIDGE * np.eye(terms.shape[1]))
    leverages = np.sum(weights * terms, axis=1, keepdims=True)
    misses = (asked - weights @ (terms.T @ asked)) / (1 - leverages)
    return np.square(asked) - np.square(misses)
