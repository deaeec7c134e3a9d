"""Judges our latents as features, beside as many of PCA's components."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.preprocessing import scale

import fondue_tf

NAMES = ("sentence_embeddings", "mnist", "adult", "pbmc_facs")

_NEIGHBOURS = 10
_IMAGES = 10_000


class Case(NamedTuple):
    """Some data, as we read it and as `points` for PCA, whose neighbours are the true ones."""

    source: Any
    points: np.ndarray
    labels: np.ndarray | None
    metric: str = "euclidean"


def compare_features(name: str, folder: str, seed: int) -> dict[str, float]:
    """Search on 70% of the rows. For the others, count the neighbours kept and the labels told."""
    case = _read(name, folder)
    known, fresh = train_test_split(np.arange(len(case.points)), test_size=0.3, random_state=seed)
    rows = case.source.iloc[known] if isinstance(case.source, pd.DataFrame) else case.source[known]
    model = fondue_tf.find_latent_dim(rows, seed=seed).model
    points = case.points
    if name == "pbmc_facs":  # PCA gets the genes that the model chose, as scanpy would treat them.
        points = points[:, case.source.var_names.isin(model.preprocessing.names)]
        totals = points.sum(axis=1, keepdims=True)
        points = np.log1p(points * np.median(totals) / totals)
    features = {
        "scaled": model.encode(case.source, scaled=True),
        "plain": model.encode(case.source),
        "PCA": PCA(model.latent_dim, random_state=seed).fit(points[known]).transform(points),
    }

    def neighbours(values: np.ndarray) -> Any:
        index = NearestNeighbors(n_neighbors=_NEIGHBOURS, metric=case.metric).fit(values[known])
        return index.kneighbors_graph(values[fresh])

    true = neighbours(points)
    found: dict[str, float] = {"latents": model.latent_dim}
    for tool, values in features.items():
        found[f"neighbours kept, {tool}"] = neighbours(values).multiply(true).sum() / true.sum()
        if case.labels is not None:
            classifier = KNeighborsClassifier(_NEIGHBOURS).fit(values[known], case.labels[known])
            found[f"accuracy, {tool}"] = classifier.score(values[fresh], case.labels[fresh])
    return dict(sorted(found.items()))


def _read(name: str, folder: str) -> Case:
    if name == "mnist":
        with np.load(Path(folder, "mnist.npz")) as arrays:
            images = arrays["x_train"][:_IMAGES]
            return Case(images, images.reshape(_IMAGES, -1) / 255, arrays["y_train"][:_IMAGES])
    if name == "pbmc_facs":
        import anndata

        cells = anndata.read_h5ad(Path(folder, "cells", "pbmc_facs.h5ad"))
        return Case(cells, cells.X.toarray().astype(float), cells.obs["cell_type_fine"].to_numpy())
    if name == "adult":
        table = pd.read_csv(Path(folder, "tables", "adult.csv"))
        labels = table.pop("income").to_numpy()
        wide = pd.get_dummies(table, dtype=float)
        numbers = list(table.select_dtypes("number"))
        wide[numbers] = scale(table[numbers])
        return Case(table, wide.to_numpy(), labels)
    vectors = np.load(Path(folder, "tables", f"{name}.npy")).astype(float)
    return Case(pd.DataFrame(vectors).add_prefix("x"), scale(vectors), None, "cosine")
