"""The established ways to count a table's factors, each after the preparation a user would do."""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA, FactorAnalysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold, cross_val_score


def prepare(table: pd.DataFrame) -> np.ndarray:
    """One-hot encode the text, standardise, and fill each missing value with its column's mean."""
    numbers = pd.get_dummies(table, drop_first=True).astype(float)
    numbers = numbers.loc[:, numbers.nunique() > 1]
    filled = numbers.fillna(numbers.mean())
    return ((filled - filled.mean()) / filled.std()).to_numpy()


def parallel_analysis(table: pd.DataFrame, shuffles: int = 20) -> int:
    """Count the leading components that beat the 95th percentile of shuffled columns (Horn)."""
    values = prepare(table)
    rng = np.random.default_rng(0)
    chance = [np.linalg.svdvals(rng.permuted(values, axis=0)) for _ in range(shuffles)]
    beats = np.linalg.svdvals(values) > np.quantile(chance, 0.95, axis=0)
    return int(np.cumprod(beats).sum())


def common_factors(table: pd.DataFrame, shuffles: int = 20) -> int:
    """Do parallel analysis of common factors, as `fa.parallel` of R's psych does.

    The eigenvalues are those of the pairwise correlations, less the unique variances of one factor.
    Shuffling keeps each column's ties and its number of gaps.
    """
    values = table.to_numpy(float)
    rng = np.random.default_rng(0)
    chance = [_reduced_eigenvalues(rng.permuted(values, axis=0)) for _ in range(shuffles)]
    beats = _reduced_eigenvalues(values) > np.quantile(chance, 0.95, axis=0)
    return int(np.cumprod(beats).sum())


def _reduced_eigenvalues(values: np.ndarray, iterations: int = 8) -> np.ndarray:
    is_measured = (~np.isnan(values)).astype(np.float32)
    scores = np.nan_to_num((values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0))
    reduced = scores.T @ scores / np.maximum(is_measured.T @ is_measured, 1)
    np.fill_diagonal(reduced, 0)
    for _ in range(iterations):  # Principal axes, which settle at the least residuals.
        variances, axes = np.linalg.eigh(reduced)
        np.fill_diagonal(reduced, np.minimum(variances[-1] * axes[:, -1] ** 2, 1))
    return np.linalg.eigvalsh(reduced)[::-1]


def minka_pca(table: pd.DataFrame) -> int:
    """Count the components by Minka's evidence, which never answers 0.

    It needs at least as many rows as columns, so a wider table is transposed. Centring takes one
    dimension from that, and so one row is left out. The columns get random signs, or else PCA
    would take a factor that raises them all for a mean.
    """
    values = prepare(table)
    if values.shape[0] <= values.shape[1]:
        values = (values[1:] * np.random.default_rng(0).choice([-1, 1], values.shape[1])).T
    return int(PCA("mle", svd_solver="full").fit(values).n_components_)


def factor_analysis(table: pd.DataFrame, patience: int = 3, most: int = 40) -> int:
    """Count the factors whose model has the best likelihood over three folds.

    The sizes go up from 0 until `patience` of them in a row bring no gain, and no further than
    `most`, since on a curved table each further factor gains a little and takes longer.
    """
    values = prepare(table)
    folds = KFold(3, shuffle=True, random_state=0)
    scores: list[float] = []
    for size in range(min(values.shape[1], len(values) // 2, most + 1)):
        model = FactorAnalysis(size, tol=0.1, max_iter=100, random_state=0)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            scores.append(cross_val_score(model, values, cv=folds, error_score="raise").mean())
        if size - np.argmax(scores) >= patience:
            break
    return int(np.argmax(scores))


PEERS: dict[str, Callable[[pd.DataFrame], int]] = {
    "parallel analysis": parallel_analysis,
    "Minka's PCA": minka_pca,
    "factor analysis": factor_analysis,
}
