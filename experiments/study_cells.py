"""Measures the model of counts beside scVI, PCA and Harmony: `make study-cells`."""

import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from absl import flags
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

import fondue_tf
from experiments.lab import runner
from experiments.lab.jobs import Job
from experiments.lab.runner import Lab, provenance
from experiments.studies.counts import simulate
from fondue_tf import Progress

_REAL_DATA = flags.DEFINE_string(
    "real_data", os.environ.get("FONDUE_TEST_DATA"), "A folder whose `cells` has the real data."
)
_PEERS = flags.DEFINE_string("peers", None, "A Python that has scvi-tools, scanpy and harmonypy.")

# The labels by which each real set is judged, and its batches.
_REAL = {"pbmc_facs": ("cell_type_fine", None), "cellbench_lines": ("cell_type", "batch")}
_FACTORS = (3, 8, 15)
_NEIGHBOURS = 15


@dataclass(frozen=True)
class Simulated(Job):
    """A search with no flags but the batch, on simulated counts."""

    factors: int
    batches: int
    seed: int

    @property
    def name(self) -> str:
        return f"simulated-{self.factors}-batches{self.batches}-seed{self.seed}"

    @property
    def data(self) -> str:
        return "simulated counts"

    def measure(self, folder: Path, progress: Progress) -> dict[str, Any]:
        cells = simulate(self.factors, self.seed, self.batches)
        data = fondue_tf.load_data(cells, covariates=["batch"] if self.batches > 1 else None)
        result = fondue_tf.find_latent_dim(data, seed=self.seed).to_dict()
        return {key: result[key] for key in ("latent_dim", "status", "linear_dim")}


@dataclass(frozen=True)
class Real(Job):
    """Our search and then each peer, on the same genes. It is a timing, so it runs alone."""

    alone = True

    file: str
    python: str | None

    @property
    def name(self) -> str:
        return f"{self.data}-{'with' if self.python else 'without'}-peers"

    @property
    def data(self) -> str:
        return Path(self.file).stem

    def measure(self, folder: Path, progress: Progress) -> dict[str, Any]:
        import anndata

        (label, batch), began = _REAL[self.data], time.perf_counter()
        data = fondue_tf.load_data(self.file, covariates=batch and [batch])
        result = fondue_tf.find_latent_dim(data, run_dir=folder / "search", progress=progress)
        seconds = {"ours": time.perf_counter() - began}
        cells, latents = anndata.read_h5ad(self.file), {"ours": result.model.encode(data)}
        if self.python:
            cells[:, list(data.columns or ())].write_h5ad(folder / "genes.h5ad")
            script = Path(__file__).parent / "studies" / "cell_peers.py"
            words = [self.python, str(script), "genes.h5ad", "peers.npz", *filter(None, [batch])]
            subprocess.run(words, cwd=folder, check=True)
            latents |= np.load(folder / "peers.npz")
            seconds["scVI"] = float(latents.pop("seconds"))
        rows = [
            {"method": method, "latents": points.shape[1], "seconds": seconds.get(method)}
            | _judge(points, cells.obs[label], cells.obs[batch] if batch else None)
            for method, points in latents.items()
        ]
        return {"rows": rows}


def _judge(points: np.ndarray, labels: pd.Series, batches: pd.Series | None) -> dict[str, str]:
    """Measure how well the neighbours of a cell tell its type, and how mixed their batches are.

    Mixing is the share of a cell's neighbours from other batches, over the share that the cells
    of its own type would give at random.
    """
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    accuracy = cross_val_score(KNeighborsClassifier(_NEIGHBOURS), points, labels, cv=folds).mean()
    found = {"accuracy": f"{accuracy:.3f}"}
    if batches is not None:
        near = NearestNeighbors(n_neighbors=_NEIGHBOURS).fit(points).kneighbors()[1]
        codes, types = pd.factorize(batches)[0], pd.factorize(labels)[0]
        same = types[:, None] == types
        chance = np.mean((same & (codes[:, None] != codes)).sum(axis=1) / (same.sum(axis=1) - 1))
        found["mixing"] = f"{np.mean(codes[near] != codes[:, None]) / chance:.3f}"
    return found


def experiment(lab: Lab) -> None:
    lab.runs, seeds = lab.results / "runs" / "cells", range(lab.seeds_given or 1)
    settings = [(k, n, seed) for k in _FACTORS for n in (1, 3) for seed in seeds]
    if done := lab.run(Simulated(*each) for each in settings if lab.wants("simulated")):
        keys = ("latent_dim", "status", "linear_dim")
        rows = [vars(job) | {key: result[key] for key in keys} for job, result in done]
        lab.table("cells_simulated", pd.DataFrame(rows), f"{provenance(done)['hardware']}.")
    names = filter(lab.wants, _REAL if _REAL_DATA.value else ())
    files = [Path(_REAL_DATA.value or "", "cells", f"{name}.h5ad").absolute() for name in names]
    python = _PEERS.value and str(Path(_PEERS.value).absolute())
    if real := lab.run(Real(str(file), python) for file in files):
        rows = [{"dataset": job.data} | row for job, result in real for row in result["rows"]]
        lab.table("cells_real", pd.DataFrame(rows), f"{provenance(real)['hardware']}.")


if __name__ == "__main__":
    runner.main(experiment, datasets=["simulated", *_REAL])
