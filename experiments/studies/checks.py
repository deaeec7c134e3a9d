"""Checks a search beyond its count: against wider models, and on groups that it never saw."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import fondue_tf
from experiments.lab.jobs import Job
from experiments.studies.structured import GROUPED, KINDS
from fondue_tf import ModelConfig, Progress
from fondue_tf.errors import DataWarning

GRID_TABLES = ("bfi", "big5", "ocir", "dass", "credit_data", "sentence_embeddings")

_WIDTHS = (1, 1.5, 2, 4)  # times the answer
_NEW_GROUPS = 400


@dataclass(frozen=True)
class Grid(Job):
    """The held-out loss of `train` at a real table's answer, and at up to four times that size."""

    table: str
    file: str
    answer: int

    @property
    def name(self) -> str:
        return f"{self.table}-grid{self.answer}"

    @property
    def trainings(self) -> int:
        return len(_WIDTHS)

    @property
    def data(self) -> str:
        return self.table

    def measure(self, folder: Path, progress: Progress) -> dict[str, Any]:
        sizes = sorted({round(width * self.answer) for width in _WIDTHS})
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            data = fondue_tf.load_data(self.file)
            runs = [fondue_tf.train(ModelConfig(latent_dim=n), data, seed=0) for n in sizes]
        return {"sizes": sizes, "losses": [run.loss for run in runs]}


@dataclass(frozen=True)
class NewGroups(Job):
    """The share of rows with a `p_value` under 0.05, in new groups of a generated kind."""

    table: str
    seeds: int

    @property
    def name(self) -> str:
        return f"{self.table}-new-groups-seeds{self.seeds}"

    @property
    def trainings(self) -> int:
        return self.seeds

    @property
    def data(self) -> str:
        return self.table

    def measure(self, folder: Path, progress: Progress) -> dict[str, Any]:
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            return {"flagged": [self._flagged(seed) for seed in range(self.seeds)]}

    def _flagged(self, seed: int) -> float | None:
        make, column, count = GROUPED[self.table]
        table = make(np.random.default_rng(seed), KINDS[self.table].factors, count + _NEW_GROUPS)
        table = table.rename(columns=str)
        is_known = table[column].rank(method="dense") <= count
        model = fondue_tf.find_latent_dim(table[is_known].reset_index(drop=True), seed=seed).model
        if model is None:
            return None
        return float(np.mean(fondue_tf.evaluation.outliers(model, table[~is_known]).p_value < 0.05))
