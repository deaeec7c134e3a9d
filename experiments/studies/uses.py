"""The jobs that people do with a model, each done with our defaults and with the usual tools."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
from sklearn import datasets
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, IsolationForest
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_score, train_test_split
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import scale

import fondue_tf
from experiments.lab.jobs import Job
from experiments.studies.tables import KINDS
from fondue_tf import Progress
from fondue_tf.sklearn import VAEImputer, VAEOutlierDetector, VAETransformer

_HIDDEN = 0.2
_SPOILED = 4  # deviations


def read(name: str, folder: str) -> pd.DataFrame:
    """Read a table of scikit-learn's, a generated one, or a real one without its ids."""
    if name in KINDS:
        return KINDS[name].make(0)
    if hasattr(datasets, f"load_{name}"):
        return getattr(datasets, f"load_{name}")(as_frame=True).data
    if (file := Path(folder, "outliers", f"{name}.npz")).exists():
        return pd.DataFrame(np.load(file)["x"]).add_prefix("x").assign(odd=np.load(file)["y"])
    file = Path(folder, "tables", f"{name}.csv")
    return pd.read_csv(file)[list(fondue_tf.load_data(file).columns or ())]


def find_outliers(table: pd.DataFrame, seed: int) -> dict[str, float]:
    """Train on all rows, and return each tool's ROC AUC."""
    is_odd, values = table.pop("odd"), scale(table)
    pca = PCA(0.95).fit(values)
    scores = {
        "ours": -VAEOutlierDetector(random_state=seed).fit(table).score_samples(table),
        "IsolationForest": -IsolationForest(random_state=seed).fit(values).score_samples(values),
        "5 neighbours": NearestNeighbors(n_neighbors=5).fit(values).kneighbors()[0][:, -1],
        "PCA": np.square(values - pca.inverse_transform(pca.transform(values))).sum(axis=1),
    }
    return {name: roc_auc_score(is_odd, score) for name, score in scores.items()}


def judge_fresh_rows(table: pd.DataFrame, seed: int) -> dict[str, float]:
    """Return the share of fresh normal rows that are flagged, and of spoiled cells found."""
    table = table[table.pop("odd") == 0] if "odd" in table else table
    known, fresh = train_test_split(table, test_size=0.3, random_state=seed)
    model = VAEOutlierDetector(random_state=seed).fit(known).model_
    rng, spoiled = np.random.default_rng(seed), fresh.to_numpy(float, copy=True)
    places = rng.integers(table.shape[1], size=len(fresh))
    moves = rng.choice([-_SPOILED, _SPOILED], len(fresh)) * known.std().to_numpy()[places]
    spoiled[np.arange(len(fresh)), places] += moves
    why = fondue_tf.evaluation.outliers(model, pd.DataFrame(spoiled, columns=table.columns)).why
    return {
        "p under 0.05": np.mean(fondue_tf.evaluation.outliers(model, fresh).p_value < 0.05),
        "why is right": np.mean(why == table.columns[places]),
    }


def fill(table: pd.DataFrame, seed: int) -> dict[str, float]:
    """Hide a fifth of the cells, and return each tool's error on the numbers, in deviations."""
    table = table.loc[:, table.nunique() > 1]
    numbers, holed = table.select_dtypes("number"), table.copy()
    holed = holed.mask(np.random.default_rng(seed).random(table.shape) < _HIDDEN)
    is_hidden = (holed[numbers.columns].isna() & numbers.notna()).to_numpy()
    wide = pd.get_dummies(holed, dtype=float)  # The numbers come first.
    standard = (wide - wide.mean()) / wide.std()

    def peer(imputer: Any) -> pd.DataFrame:
        return (
            pd.DataFrame(imputer.fit_transform(standard), columns=wide.columns) * wide.std()
            + wide.mean()
        )

    filled = {
        "ours": VAEImputer(random_state=seed).fit_transform(holed),
        "IterativeImputer": peer(IterativeImputer(random_state=seed)),
        "KNNImputer": peer(KNNImputer()),
    }
    errors = {k: ((v[numbers.columns] - numbers) / numbers.std()) for k, v in filled.items()}
    return {k: np.sqrt(np.mean(v.to_numpy()[is_hidden] ** 2)) for k, v in errors.items()}


def synthesise(table: pd.DataFrame, seed: int) -> dict[str, float]:
    """Train on 70% of the whole rows, and compare new rows with the other 30%."""
    texts = list(table.select_dtypes(exclude="number"))
    table = table.fillna(dict.fromkeys(texts, "has none")).dropna()
    known, fresh = train_test_split(table, test_size=0.3, random_state=seed)
    many = VAETransformer(random_state=seed).fit(known).sample(20_000)
    known, fresh, ours = known[many.columns], fresh[many.columns], many[: len(fresh)]
    texts, numbers = [name for name in texts if name in many], known.select_dtypes("number")
    drawn = many[numbers.columns]
    is_invalid = drawn.isna() | (drawn < numbers.min()) | (drawn > numbers.max())
    is_invalid |= (drawn % 1 != 0) & (numbers % 1 == 0).all()
    shares = (
        many[name].value_counts(True).sub(known[name].value_counts(True), fill_value=0)
        for name in texts
    )
    wide = pd.get_dummies(pd.concat([known, fresh, ours]), dtype=float)
    wide[numbers.columns] /= numbers.std().replace(0, 1)
    points = np.split(wide.to_numpy(), np.cumsum([len(known), len(fresh)]))
    nearest = NearestNeighbors(n_neighbors=1).fit(points[0])
    real, new = (np.median(nearest.kneighbors(each)[0]) for each in points[1:])
    return {
        "invalid values": is_invalid.to_numpy().sum(),
        "worst total variation": max(share.abs().sum() / 2 for share in shares),
        "distance over held-out": new / real,
        "AUC, ours": _telling(fresh, ours, seed),
        "AUC, copula": _telling(fresh, _copula(known, len(fresh), seed), seed),
    }


def _copula(table: pd.DataFrame, count: int, seed: int) -> pd.DataFrame:
    """Draw from a Gaussian copula that keeps each column's own values and shares."""
    rng = np.random.default_rng(seed)
    shuffled = table.sample(frac=1, random_state=seed)  # so that ties are broken at random
    ranks = shuffled.apply(lambda column: pd.Series(pd.factorize(column, sort=True)[0]))
    jittered = (ranks + rng.random(ranks.shape)).rank()
    correlations = np.corrcoef(ndtri(jittered / (len(table) + 1)).T)
    draws = ndtr(rng.multivariate_normal(np.zeros(len(correlations)), correlations, count))
    places = (draws * len(table)).astype(int).T
    columns = zip(table, places, strict=True)
    return pd.DataFrame({name: np.sort(table[name].to_numpy())[rows] for name, rows in columns})


def _telling(real: pd.DataFrame, new: pd.DataFrame, seed: int) -> float:
    """Return the AUC with which a boosted classifier tells new rows from real ones."""
    both = pd.get_dummies(pd.concat([real, new]), dtype=float).to_numpy()
    is_new, folds = (
        np.arange(len(both)) >= len(real),
        StratifiedKFold(3, shuffle=True, random_state=seed),
    )
    classifier = HistGradientBoostingClassifier(random_state=seed)
    return cross_val_score(classifier, both, is_new, cv=folds, scoring="roc_auc").mean()


TASKS: dict[str, tuple[Callable[[pd.DataFrame, int], dict[str, float]], tuple[str, ...]]] = {
    "filling": (fill, ("wine", "breast_cancer", "bfi", "naval", "credit_data")),
    "sampling": (synthesise, ("credit_data", "ames")),
    "outliers": (find_outliers, ("cardio", "mammography", "thyroid", "vowels")),
    "fresh_rows": (judge_fresh_rows, ("curved_unequal", "thyroid")),
}


@dataclass(frozen=True)
class Use(Job):
    """One task on one table, with one seed."""

    task: str
    table: str
    folder: str
    seed: int

    @property
    def name(self) -> str:
        return f"{self.task}-{self.table}-seed{self.seed}"

    @property
    def data(self) -> str:
        return self.table

    def measure(self, folder: Path, progress: Progress) -> dict[str, Any]:
        with warnings.catch_warnings(
            action="ignore"
        ):  # The peers warn that they haven't converged.
            found = TASKS[self.task][0](read(self.table, self.folder), self.seed)
        return {"found": {name: float(value) for name, value in found.items()}}
