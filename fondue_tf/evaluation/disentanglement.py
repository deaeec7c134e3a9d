"""Scores latents against known factors: each factor's R², MIG and DCI.

MIG (Chen et al., 2018) and DCI (Eastwood and Williams, 2018) follow disentanglement_lib, the code
of Locatello et al. (2019). Its factors are all classes. Here a continuous factor is cut into bins
for MIG, and gets regression trees for DCI.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mutual_info_score, r2_score
from sklearn.neighbors import KNeighborsRegressor

from fondue_tf import backend
from fondue_tf.errors import DataError, warn
from fondue_tf.records.progress import Progress
from fondue_tf.records.seeds import generator
from fondue_tf.records.settings import checked

ROWS = 10_000  # as many as Locatello et al. use

_BINS = 20  # as in Locatello et al.
_FEWEST_ROWS = 5 * _BINS  # With emptier bins, mutual information is mostly chance.
_MOST_CLASSES = 200  # The most in their datasets is the 183 models of Cars3D.
_ROWS_PER_CLASS = 5  # Numbers that repeat less often than this are measurements, and not classes.
_NEIGHBORS = 5  # scikit-learn's default
_TEST_FRACTION = 0.2
# Added to each importance, as in disentanglement_lib, so that an unused latent's entropy is
# defined.
_TINY = 1e-11


class FactorScores(NamedTuple):
    """How well some latents hold some known factors. For each score, 1 is the best.

    Attributes:
        factor_r2: For each factor, the held-out R² of predicting it from the rows that are nearest
            in the latents. It is None for a factor that never varies.
        factor_linear_r2: The same for a linear regression on the latents.
        mig: The mutual information gap: how much more a factor's best latent tells about it than
            the second best, as a share of the factor's entropy, averaged over the factors.
        dci: DCI's disentanglement: how far each latent serves only one factor. It is None if there
            is only one factor.
        dci_completeness: How far each factor is held by only one latent. It is None if there is
            only one latent.
    """

    factor_r2: tuple[float | None, ...]
    factor_linear_r2: tuple[float | None, ...]
    mig: float
    dci: float | None
    dci_completeness: float | None


class _Factor(NamedTuple):
    """One factor, in the two forms that the scores need.

    Attributes:
        values: A column of numbers, or for text a column of 0 and 1 for each class.
        classes: Each row's class, or for a continuous factor its bin.
    """

    values: np.ndarray
    classes: np.ndarray
    is_continuous: bool


def factor_scores(
    latents: Any, factors: Any, *, seed: int = 0, progress: Progress | None = None
) -> FactorScores:
    """Score latents against the factors that made the data, on at most 10,000 random rows.

    Args:
        latents: (rows, latent_dim) numbers, such as the means that `model.encode` gives.
        factors: An array or DataFrame with a column of numbers or text for each factor. A row that
            lacks a factor is left out.
        seed: Fixes the rows that are used, those that are held out, and the trees.
        progress: Told as each factor's trees are finished.
    """
    seed = checked("seed", seed)
    latents = np.asarray(latents, np.float64)
    if latents.ndim != 2 or not latents.size or not np.isfinite(latents).all():
        raise DataError("The latents must be finite numbers, in an array of (rows, latent_dim).")
    table = as_table(factors, len(latents))
    complete = np.flatnonzero(table.notna().all(axis=1))
    rows = generator(seed, "factor scores").permutation(complete)[:ROWS]
    if len(rows) < _FEWEST_ROWS:
        raise DataError(
            f"Only {len(rows)} rows have every factor. The scores need {_FEWEST_ROWS} or more."
        )
    latents = latents[rows]
    every = [_factor(name, column) for name, column in table.iloc[rows].items()]
    varying = [factor for factor in every if factor]
    if not varying:
        raise DataError("No factor varies, so there is nothing to score. Check the labels.")
    importance = _importance(latents, varying, seed, progress or Progress())
    neighbors = KNeighborsRegressor(_NEIGHBORS)
    return FactorScores(
        factor_r2=tuple(each and _r2(neighbors, latents, each) for each in every),
        factor_linear_r2=tuple(each and _r2(LinearRegression(), latents, each) for each in every),
        mig=mutual_information_gap(latents, [factor.classes for factor in varying]),
        dci=concentration(importance),
        dci_completeness=concentration(importance.T),
    )


def as_table(factors: Any, count: int) -> pd.DataFrame:
    """Return a column for each factor, or refuse factors that don't match `count` rows."""
    if factors is None:
        raise DataError(
            "The data has no labels to use as factors. Save them as `y` beside `x` in an .npz, or "
            "for a table name their column with --label."
        )
    shape = np.shape(factors)
    if shape[:1] != (count,) or len(shape) > 2:
        raise DataError(f"The factors have shape {shape}. Give a row for each of {count:,} rows.")
    return pd.DataFrame(factors).infer_objects()


def mutual_information_gap(latents: np.ndarray, factors: list[np.ndarray]) -> float:
    """Return MIG, given each row's class for each factor."""
    binned = [_bins(latent) for latent in latents.T]
    gaps = []
    for classes in factors:
        information = [mutual_info_score(classes, latent) for latent in binned]
        second, best = sorted([0.0, *information])[-2:]
        gaps.append((best - second) / mutual_info_score(classes, classes))
    return float(np.mean(gaps))


def concentration(importance: np.ndarray) -> float | None:
    """Return 1 less the entropy of each row, averaged with the rows' sums as weights.

    With a row for each latent and a column for each factor, this is DCI's disentanglement. For the
    transpose it is DCI's completeness.

    >>> round(concentration(np.eye(2)), 6), round(concentration(np.ones((2, 2))), 6)
    (1.0, 0.0)
    """
    columns = importance.shape[1]
    if columns == 1:
        return None
    importance = importance + _TINY
    scores = 1 - stats.entropy(importance, base=columns, axis=1)
    return float(np.average(scores, weights=importance.sum(axis=1)))


def _factor(name: Any, column: pd.Series) -> _Factor | None:
    """Return a factor as values and classes, or None if it never varies."""
    classes, levels = pd.factorize(column)
    if len(levels) == 1:
        warn(f"Factor {name} has one value in every row, so the scores leave it out.")
        return None
    has_classes = len(levels) <= min(_MOST_CLASSES, len(column) / _ROWS_PER_CLASS)
    if not pd.api.types.is_numeric_dtype(column):
        if not has_classes:
            raise DataError(
                f"Factor {name} is text with {len(levels):,} distinct values in {len(column):,} "
                f"rows. Give numbers, or up to {_MOST_CLASSES} classes that each have several rows."
            )
        return _Factor(np.eye(len(levels))[classes], classes, is_continuous=False)
    values = column.to_numpy(np.float64)
    if not np.isfinite(values).all():
        raise DataError(f"Factor {name} has infinite values. Replace them by NaN or by numbers.")
    return _Factor(values[:, None], classes if has_classes else _bins(values), not has_classes)


def _bins(values: np.ndarray) -> np.ndarray:
    """Cut the range of some values into bins of equal width."""
    return np.digitize(values, np.linspace(values.min(), values.max(), _BINS + 1)[:-1])


def _r2(predictor: Any, latents: np.ndarray, factor: _Factor) -> float:
    """Return a predictor's held-out R² for a factor. The rows must be in random order."""
    held_out = int(_TEST_FRACTION * len(latents))
    predictor.fit(latents[held_out:], factor.values[held_out:])
    predicted = predictor.predict(latents[:held_out])
    return float(r2_score(factor.values[:held_out], predicted, multioutput="variance_weighted"))


def _importance(
    latents: np.ndarray, factors: list[_Factor], seed: int, progress: Progress
) -> np.ndarray:
    """Return how much boosted trees use each latent (a row) to predict each factor (a column)."""

    def of(factor: _Factor) -> np.ndarray:
        if factor.is_continuous:
            values = stats.zscore(factor.values[:, 0])  # Trees don't split on a tiny variance.
            trees = GradientBoostingRegressor(random_state=seed).fit(latents, values)
        else:
            trees = GradientBoostingClassifier(random_state=seed).fit(latents, factor.classes)
        return np.abs(trees.feature_importances_)

    columns: list[np.ndarray] = []
    progress.advance("Trees for DCI", 0, len(factors))
    with ThreadPoolExecutor(backend.cpu_count()) as threads:
        for column in threads.map(of, factors):
            columns.append(column)
            progress.advance("Trees for DCI", len(columns), len(factors))
    return np.stack(columns, axis=1)
