"""Counts the factors of one of the study's tables, with one method and several seeds."""

import functools
import time
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

import fondue_tf
from experiments.lab.jobs import Job
from experiments.studies import peers
from experiments.studies.tables import KINDS
from fondue_tf import Progress
from fondue_tf.sweeps import remember

_SINGLE_STEPS = 4_000  # On noise it would go on widening its model for many minutes.
_KEPT = ("latent_dim", "status", "latent_dim_range", "major_dim", "train_steps")


class Real(NamedTuple):
    """A real table: its role in the study, and the factors that it was designed to have."""

    role: str
    factors: int | None = None


REAL = {
    "bfi": Real("tuning", 5),
    "holzinger": Real("tuning", 3),
    "humor_styles": Real("tuning", 4),
    "naval": Real("tuning", 3),
    "credit_data": Real("tuning"),
    **dict.fromkeys(("spi", "oil_flow", "meats", "ames"), Real("confirming")),
}


@dataclass(frozen=True)
class Count(Job):
    """A method, or `peers` for all the others, with no flags. A real table has a `file`."""

    table: str
    file: str | None
    method: str
    seeds: int

    @property
    def name(self) -> str:
        return f"{self.table}-{self.method}-seeds{self.seeds}"

    @property
    def trainings(self) -> int:
        return 0 if self.method == "peers" else self.seeds

    @property
    def data(self) -> str:
        return self.table

    def measure(self, folder: Path, progress: Progress) -> dict[str, Any]:
        each = (functools.partial(self._count, seed) for seed in range(self.seeds))
        return {"runs": [remember(folder / f"{n}.json", count) for n, count in enumerate(each)]}

    def _count(self, seed: int) -> dict[str, Any]:
        table = pd.read_csv(self.file) if self.file else KINDS[self.table].make(seed)
        with warnings.catch_warnings(action="ignore", category=fondue_tf.errors.DataWarning):
            if self.method == "peers":
                if self.file:  # They get the columns that we use, without the ids.
                    table = table[list(fondue_tf.load_data(self.file).columns or ())]
                found = {name: count(table) for name, count in peers.PEERS.items()}
                return found | {"MLE": round(fondue_tf.intrinsic_dimension(peers.prepare(table)))}
            began, steps = time.perf_counter(), _SINGLE_STEPS if self.method == "single" else None
            result = fondue_tf.find_latent_dim(
                self.file or table, method=self.method, max_steps=steps, seed=seed
            ).to_dict()
        return {key: result[key] for key in _KEPT} | {"seconds": time.perf_counter() - began}
