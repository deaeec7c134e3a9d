"""Tests whether a table bends (is non-linear), so that a linear model would miscount its factors.

The count is too high if some linear factors are functions of the others, or if together they lie on
a surface of fewer dimensions, as the coordinates of a sphere do. It is too low if columns depend on
each other without correlating, as the coordinates of a circle do.

Coarse ratings cause a little of each effect. So each is measured against a twin of the table: rows
that are drawn from the linear model, and then cut into the same rating steps.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from fondue_tf.data.sampling import rank_scores, some
from fondue_tf.search.linear import ties
from fondue_tf.search.linear.factor_model import FactorModel

_MOST_ROWS = 5_000
_MOST_COLUMNS = 200
# How many of the strongest factors are used to predict another. Several numbers are tried, since a
# table of few rows can fit the products and cubes of only a few factors.
_PREDICTORS = (2, 4, 8)
# A full cubic of the strong factors is fitted only if there are this many rows for each term.
_ROWS_FOR_A_TERM = 8
# Where there aren't, weak factors that follow such a steep fall in strength are taken for bends,
# since they can't be shown to be anything else.
_STEEP = 4.0
_FEW_STRONG = 2  # Up to this many, the other regressions already have most of the cubic's terms.
# Scores are clipped to this many standard deviations. The cube of a score further out would
# dominate a regression.
_FARTHEST = 3.0
# The ridge penalty of those regressions, which weighs about as much as this many rows.
_RIDGE = 3.0
# The smallest noise variance of the normal from which a tied column of the twin is cut.
_LEAST_NOISE = 0.01
# The standard errors by which a factor's predicted share must exceed the twin's. Two are enough,
# since chance rarely improves a leave-one-out prediction.
_SURE = 2.0
# The standard errors that a dependence between two columns needs. It is high because the largest of
# thousands of pairs is tested.
_SURE_OF_A_PAIR = 6.0

# The most factors for which thinness is measured. Nearest neighbours can't estimate more
# dimensions.
_MOST_FILLED = 8
_NEIGHBOR_ROWS = 1_500
# The numbers of neighbours for estimating the dimension. The smaller stays within one layer of a
# rolled-up surface, and the larger reaches past the noise.
_NEIGHBORS = (10, 60)
# The thinness that chance can give is this over the square root of the number of rows, which is
# about four standard errors.
_THINNER_BY_CHANCE = 1.8

# The limits on the three fields of `Bends`, above which a table bends. Response styles bend every
# real survey a little, but stay under these limits.
_BENT_SHARE = 0.2
_DEPENDENT = 0.4
_THINNER = 0.08


class Bends(NamedTuple):
    """How far a table is from linear. What chance could explain counts as 0.

    Attributes:
        share: The largest share of a factor that products and cubes of the others predict.
        dependence: The largest rank correlation of one column's absolute residual with another
            column's residual, signed or absolute.
        thinness: How far the factors' intrinsic dimension falls short of the twin's, as a share.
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
    """Return Levina and Bickel's estimate of the dimension, for each count in `_NEIGHBORS`."""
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
    tasks = []
    for count in {min(each, size - 1) for each in _PREDICTORS}:
        # Predict each of the strongest factors from the other strong ones. Then predict all the
        # weaker factors in one regression.
        leading = np.arange(count + 1)
        tasks += [(np.delete(leading, place), np.array([place]), False) for place in leading]
        tasks.append((leading[:count], np.arange(count + 1, size), False))
    # A curve that saturates at both ends, as tanh does, has no squares. It adds weak factors that
    # are full cubics of the true ones, which are those before the steepest fall in strength.
    falls = strengths[:-1] / np.maximum(strengths[1:], 1e-9)
    strong = int(np.argmax(falls)) + 1
    if math.comb(strong + 3, 3) * _ROWS_FOR_A_TERM <= len(scores):
        tasks.append((np.arange(strong), np.arange(strong, size), True))
    elif falls.max() > _STEEP and strong > _FEW_STRONG:
        return 1.0
    for known, asked, is_full in tasks:
        own, usual = (_gains(each[:, known], each[:, asked], is_full) for each in (scores, twin))
        excess = own.mean(axis=0) - np.maximum(usual.mean(axis=0), 0)
        is_sure = excess > _SURE * own.std(axis=0) / np.sqrt(len(own))
        shares[asked] = np.maximum(shares[asked], excess * is_sure)
    # The share of each score's variance that isn't noise.
    reliabilities = strengths / (1 + strengths)
    return float(np.max(shares / np.maximum(reliabilities, 1e-9)))


def _gains(known: np.ndarray, asked: np.ndarray, is_full: bool) -> np.ndarray:
    """Return, for each row, how much of the `asked` scores' squares the `known` scores predict.

    The prediction is a leave-one-out ridge regression on the known scores, their products and their
    cubes. If `is_full`, it has every product of three scores.
    """
    known, asked = (
        np.clip(each / np.maximum(each.std(axis=0), 1e-9), -_FARTHEST, _FARTHEST)
        for each in (known, asked)
    )
    first, second = np.triu_indices(known.shape[1])
    cubics = known * known * known
    if is_full:
        triples = np.transpose([*itertools.combinations_with_replacement(range(known.shape[1]), 3)])
        cubics = known[:, triples[0]] * known[:, triples[1]] * known[:, triples[2]]
    terms = np.hstack([known, known[:, first] * known[:, second], cubics])
    terms -= terms.mean(axis=0)
    asked = asked - asked.mean(axis=0)
    weights = terms @ np.linalg.inv(terms.T @ terms + _RIDGE * np.eye(terms.shape[1]))
    leverages = np.sum(weights * terms, axis=1, keepdims=True)
    misses = (asked - weights @ (terms.T @ asked)) / (1 - leverages)
    return np.square(asked) - np.square(misses)
