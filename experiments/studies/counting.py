"""Counts the factors of one of the study's tables, with one method and several seeds."""

import functools
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import fondue_tf
from experiments.lab.jobs import Job
from experiments.studies import peers
from experiments.studies.structured import KINDS
from fondue_tf import Progress
from fondue_tf.sweeps import remember

_KEPT = ("latent_dim", "status", "latent_dim_range", "major_dim", "train_steps", "loss_by_size")


class Real(NamedTuple):
    """A real table.

    Attributes:
        role: `tuning` if it was seen while defaults were chosen, and otherwise `confirming`.
        factors: The number that it was designed to have, if there is one.
        like: The table that `change` makes it from, whose answer it should have.
    """

    role: str
    factors: int | None = None
    suffix: str = ".csv"
    like: str | None = None
    change: Callable[[pd.DataFrame], pd.DataFrame] | None = None


def _with_means(items: pd.DataFrame) -> pd.DataFrame:
    """Add the mean of each scale, whose items share their first letter."""
    scales = items.T.groupby(lambda name: f"{name[0]}_mean").mean().T
    return pd.concat([items, scales], axis=1)


def _three_times(table: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([table] * 3, ignore_index=True)


REAL = {
    "bfi": Real("tuning", 5),
    "holzinger": Real("tuning", 3),
    "humor_styles": Real("tuning", 4),
    "big5": Real("tuning", 5),
    "ocir": Real("tuning", 6),
    "nir_ternary": Real("tuning", 3),
    "naval": Real("tuning", 3),
    "dark_triad": Real("confirming", 3),
    "attachment_ecr": Real("confirming", 2),
    "dass": Real("confirming", 3),
    "epi": Real("confirming", 2),  # and a lie scale, which is no trait
    "ability": Real("confirming", 4),
    "panas_panel": Real("confirming", 2),
    "spi": Real("confirming", 27),  # under five broad ones
    "bfi_with_means": Real("tuning", like="bfi", change=_with_means),
    "bfi_three_times": Real("tuning", like="bfi", change=_three_times),
    "sentence_embeddings": Real("tuning", suffix=".npy"),
    **dict.fromkeys(("credit_data", "ames", "energy", "adult", "meats"), Real("tuning")),
    "oil_flow": Real("confirming"),
}


def file_of(name: str, folder: str) -> str:
    """Return the path of a real table."""
    real = REAL[name]
    return str(Path(folder, "tables", f"{real.like or name}{real.suffix}").absolute())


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
        source = self._source(seed)
        with warnings.catch_warnings(action="ignore", category=fondue_tf.errors.DataWarning):
            if self.method == "peers":
                table = _as_peers_get_it(source)
                found = {name: count(table) for name, count in peers.PEERS.items()}
                plain = fondue_tf.intrinsic_dimension(peers.prepare(table), estimator="mle")
                return found | {"MLE": round(plain)}
            began = time.process_time()
            result = fondue_tf.find_latent_dim(source, method=self.method, seed=seed).to_dict()
            seconds = time.process_time() - began
        kept = {key: result.get(key) for key in (*_KEPT, "held_out_by", "derived", "decided_by")}
        return kept | {"seconds": seconds}

    def _source(self, seed: int) -> str | pd.DataFrame:
        if not self.file:
            return KINDS[self.table].make(seed)
        change = REAL[self.table].change
        return change(pd.read_csv(self.file)) if change else self.file


def _as_peers_get_it(source: str | pd.DataFrame) -> pd.DataFrame:
    """Return the columns that our reader keeps, which leaves out ids and dates."""
    data = fondue_tf.load_data(source)
    if not data.columns:
        return pd.DataFrame(np.asarray(data.inputs, float))
    return (pd.read_csv(source) if isinstance(source, str) else source)[list(data.columns)]
