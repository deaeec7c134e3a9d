"""The jobs that people do with a model, each done with our defaults and with the usual tools."""

import functools
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.ensemble import HistGradientBoostingClassifier, IsolationForest
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_score, train_test_split
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import scale

import fondue_tf
from experiments.lab.jobs import Job
from experiments.studies import features, panels, steering
from experiments.studies.filling import error, one_hot, with_holes
from experiments.studies.tables import KINDS
from fondue_tf import Progress
from fondue_tf.sklearn import VAEImputer, VAEOutlierDetector, VAETransformer

# From a peer's name and a table, to what it makes of that and its processor seconds.
Peer: TypeAlias = Callable[[str, pd.DataFrame], tuple[pd.DataFrame, float]] | None

_SPOILED = 4  # deviations


def read(name: str, folder: str) -> pd.DataFrame:
    """Read a table of scikit-learn's, a generated one, or a real one without its ids."""
    if name == "ruled":
        return _ruled()
    if name == "jobs_survey":
        return steering.jobs_survey()
    if name in KINDS:
        return KINDS[name].make(0)
    if hasattr(datasets, f"load_{name}"):
        return getattr(datasets, f"load_{name}")(as_frame=True).data
    if (file := Path(folder, "outliers", f"{name}.npz")).exists():
        return pd.DataFrame(np.load(file)["x"]).add_prefix("x").assign(odd=np.load(file)["y"])
    if (file := Path(folder, "tables", f"{name}.npy")).exists():
        return pd.DataFrame(np.load(file).astype(float)).add_prefix("x")
    file = Path(folder, "tables", f"{name}.csv")
    return pd.read_csv(file)[list(fondue_tf.load_data(file).columns or ())]


def _ruled(count: int = 2_000) -> pd.DataFrame:
    """Return prices with their total, one-hot regions, and a grade with its code."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(count, 1)) + rng.normal(size=(count, 8))
    table = pd.DataFrame((20 + 3 * values[:, :6]).round(2)).add_prefix("price")
    regions, grades = (np.digitize(values[:, n], [-1, 0, 1]) for n in (6, 7))
    table["total"] = table.sum(axis=1).round(2)
    table[[f"region_{side}" for side in "nesw"]] = np.eye(4, dtype=int)[regions]
    return table.assign(grade=np.array(list("DCBA"))[grades], code=np.array([7, 2, 5, 3])[grades])


def _breaks_a_rule(new: pd.DataFrame, real: pd.DataFrame) -> pd.Series:
    """Check the rules that we know `adult` and `ruled` to have."""
    pair = ["education", "education-num"] if "education" in new else ["grade", "code"]
    is_broken = ~new.set_index(pair).index.isin(real.set_index(pair).index)
    if "total" in new:
        is_broken |= (new.filter(like="price").round(2).sum(axis=1) - new["total"]).abs() > 0.005
        is_broken |= new.filter(like="region").round().sum(axis=1) != 1
    return is_broken


def _run_peer(python: str, seed: int, peer: str, table: pd.DataFrame) -> tuple[pd.DataFrame, float]:
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "given.parquet"), Path(folder, "made.parquet")
        table.reset_index(drop=True).to_parquet(source)
        script = Path(__file__).with_name("use_peers.py")
        said = subprocess.check_output([python, "-I", script, peer, source, output, str(seed)])
        return pd.read_parquet(output).astype(object).infer_objects(), float(said.split()[-1])


def find_outliers(table: pd.DataFrame, seed: int, peer: Peer) -> dict[str, float]:
    """Train on all rows, and return each tool's ROC AUC."""
    is_odd, values = table.pop("odd"), scale(table)
    scores = {
        "ours": -VAEOutlierDetector(random_state=seed).fit(table).score_samples(table),
        "IsolationForest": -IsolationForest(random_state=seed).fit(values).score_samples(values),
    }
    if peer:
        scores["PyOD's KNN"] = peer("pyod", pd.DataFrame(values, columns=table.columns))[0]["score"]
    return {name: roc_auc_score(is_odd, score) for name, score in scores.items()}


def judge_fresh_rows(table: pd.DataFrame, seed: int, peer: Peer) -> dict[str, float]:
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


def fill(table: pd.DataFrame, seed: int, peer: Peer) -> dict[str, float]:
    """Hide a fifth of the cells. Return each tool's error, share of right categories, and time."""
    table = table.loc[:, table.nunique() > 1]
    holed = with_holes(table, seed)
    numbers, texts = (list(table.select_dtypes(**{k: "number"})) for k in ("include", "exclude"))
    is_hidden, found = holed.isna() & table.notna(), {}
    tools = {
        "ours": VAEImputer(random_state=seed).fit_transform,
        "IterativeImputer": functools.partial(one_hot, IterativeImputer(random_state=seed)),
        "KNNImputer": functools.partial(one_hot, KNNImputer()),
    }
    filled = {"miceforest": peer("miceforest", holed)} if peer else {}
    for name, tool in tools.items():
        began = time.process_time()
        filled[name] = tool(holed), time.process_time() - began
    for name, (made, seconds) in filled.items():
        found[f"error, {name}"] = error(made, table[numbers], holed)
        found[f"seconds, {name}"] = seconds
        if texts:
            found[f"right, {name}"] = (
                (made[texts] == table[texts]).to_numpy()[is_hidden[texts]].mean()
            )
        if "relationship" in table:
            wives = is_hidden["sex"] & (holed["relationship"] == "Wife")
            found[f"sex, {name}"] = (made["sex"] == table["sex"])[is_hidden["sex"]].mean()
            found[f"wives female, {name}"] = (made["sex"][wives] == "Female").mean()
    return dict(sorted(found.items()))


def synthesise(table: pd.DataFrame, seed: int, peer: Peer) -> dict[str, float]:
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
    found = {
        "invalid values": is_invalid.to_numpy().sum(),
        "worst total variation": max(share.abs().sum() / 2 for share in shares),
        "distance over held-out": new / real,
    }
    made = {"ours": many}
    if peer:  # arfpy gives every number as a fraction, which alone would give its rows away.
        whole = numbers.columns[(numbers % 1 == 0).all()]
        made["arfpy"] = peer("arfpy", known)[0].round(dict.fromkeys(whole, 0))
    for name, rows in made.items():
        found[f"AUC, {name}"] = _telling(fresh, rows[: len(fresh)], seed)
        if {"education", "grade"} & {*table}:
            found[f"break a rule, {name}"] = _breaks_a_rule(rows, table).mean()
        if "relationship" in table:
            found[f"wives male, {name}"] = (
                rows["sex"][rows["relationship"] == "Wife"] == "Male"
            ).mean()
    return found


def _telling(real: pd.DataFrame, new: pd.DataFrame, seed: int) -> float:
    """Return the AUC with which a boosted classifier tells new rows from real ones."""
    both = pd.get_dummies(pd.concat([real, new]), dtype=float).to_numpy()
    is_new, folds = (
        np.arange(len(both)) >= len(real),
        StratifiedKFold(3, shuffle=True, random_state=seed),
    )
    classifier = HistGradientBoostingClassifier(random_state=seed)
    return cross_val_score(classifier, both, is_new, cv=folds, scoring="roc_auc").mean()


_OUTLIERS = ("cardio", "mammography", "thyroid", "vowels", "ionosphere", "pendigits", "satimage-2")
TASKS: dict[str, tuple[Callable[[pd.DataFrame, int, Peer], dict[str, float]], tuple[str, ...]]] = {
    "filling": (fill, ("adult", "credit_data", "wine", "breast_cancer", "bfi", "naval")),
    "sampling": (synthesise, ("adult", "ruled", "credit_data", "ames")),
    "outliers": (find_outliers, _OUTLIERS),
    "fresh_rows": (judge_fresh_rows, ("curved_unequal", "thyroid")),
    "skipping": (steering.skip_questions, ("jobs_survey", "ames")),
    "given": (steering.sample_given, ("adult",)),
}
# These read their own data, from a name and a folder.
READING_TASKS: dict[str, tuple[Callable[[str, str, int], dict[str, float]], tuple[str, ...]]] = {
    "features": (features.compare_features, features.NAMES),
    "panels": (panels.fill_panel, tuple(panels.PANELS)),
}
TABLES = {task: names for task, (_, names) in (*TASKS.items(), *READING_TASKS.items())}


@dataclass(frozen=True)
class Use(Job):
    """One task on one table, with one seed."""

    task: str
    table: str
    folder: str
    seed: int
    peers: str | None = None

    @property
    def name(self) -> str:
        return f"{self.task}-{self.table}-seed{self.seed}"

    @property
    def data(self) -> str:
        return self.table

    def measure(self, folder: Path, progress: Progress) -> dict[str, Any]:
        peer = functools.partial(_run_peer, self.peers, self.seed) if self.peers else None
        with warnings.catch_warnings(action="ignore"):  # The peers say that they haven't converged.
            if self.task in READING_TASKS:
                found = READING_TASKS[self.task][0](self.table, self.folder, self.seed)
            else:
                found = TASKS[self.task][0](read(self.table, self.folder), self.seed, peer)
        return {"found": {name: float(value) for name, value in found.items()}}
