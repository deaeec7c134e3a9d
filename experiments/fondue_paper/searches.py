"""The paper's searches, and the tables of their answers."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import fondue_tf
from experiments.lab import writing
from experiments.lab.jobs import PaperJob
from experiments.lab.runner import Done, Lab, provenance
from experiments.lab.scales import EMBEDDED, FONDUE_DATASETS, Scale
from experiments.lab.sources import Source
from fondue_tf import ModelConfig, Progress, TrainConfig
from fondue_tf.dimension import MLE, nearest_neighbors

PRESET = "fondue_paper"
NEIGHBORS = (3, 5, 10, 20)

# Those of Tables 1 and 6.
_EPOCHS = {
    "conv": {"symsol": 2, "dsprites": 1, "celeba": 1, EMBEDDED: 3},
    "fc": {"symsol": 6, "dsprites": 1, "celeba": 9, EMBEDDED: 3},
}
_EPOCHS["conv_2x2"] = _EPOCHS["conv"]
_USUAL_MODELS = 6


def mle(k: int = 20, seed: int = 0) -> MLE:
    """Make the estimator of the paper's Table 5, with its authors' divisor of k − 2."""
    return MLE(k, correction=2, anchor_fraction=0.8, repeats=5, seed=seed)


def _training(source: Source, scale: Scale, epochs: int, further: bool) -> TrainConfig:
    """Return the settings that train for as many steps as the paper's epochs had."""
    steps = scale.steps_for(source.name, epochs, further)
    return TrainConfig(steps=steps, learning_rate=scale.learning_rate)


@dataclass(frozen=True)
class Search(PaperJob):
    """Runs `find_latent_dim` with the paper's preset."""

    architecture: str
    method: str
    epochs: int
    seed: int

    @property
    def name(self) -> str:
        how = f"{self.architecture}-{self.method}-epochs{self.epochs}"
        return f"{self.source.key}-{how}-seed{self.seed}"

    @property
    def trainings(self) -> int:
        return _USUAL_MODELS if self.method == "fondue" else 1

    def measure(self, folder: Path, progress: Progress) -> dict[str, Any]:
        source, scale = self.source, self.scale
        return fondue_tf.find_latent_dim(
            source.data,
            preset=PRESET,
            method=self.method,
            model=ModelConfig(architecture=self.architecture, hidden_units=scale.hidden_units),
            training=_training(source, scale, self.epochs, self.method == "variable_types"),
            max_dim=scale.max_dim,
            max_samples=scale.samples,
            estimate_on=source.typical if len(source.files) > 1 else None,
            seed=self.seed,
            run_dir=folder,
            progress=progress,
        ).to_dict()


@dataclass(frozen=True)
class OtherNeighbors(PaperJob):
    """Repeats Table 1's search with each smaller k. The three share their models."""

    seed: int

    @property
    def name(self) -> str:
        return f"{self.source.key}-conv-neighbors-seed{self.seed}"

    @property
    def trainings(self) -> int:
        return 2 * _USUAL_MODELS

    def measure(self, folder: Path, progress: Progress) -> dict[str, Any]:
        source, scale, seed = self.source, self.scale, self.seed
        rows = source.typical.whole().sample(scale.samples, seed).distinct()

        @functools.cache
        def probe(size: int) -> tuple[np.ndarray, np.ndarray]:
            model = fondue_tf.train(
                ModelConfig(latent_dim=size, hidden_units=scale.hidden_units),
                source.data,
                preset=PRESET,
                training=_training(source, scale, _EPOCHS["conv"][source.name], further=True),
                seed=seed,
                run_dir=folder / f"size_{size}",
                progress=progress,
            ).model
            return model.encode(rows), model.encode(rows, sampled=True, seed=seed)

        neighbors, results = nearest_neighbors(rows.read(), max(NEIGHBORS)), {}
        for k in NEIGHBORS[:-1]:
            whole = max(math.floor(mle(k, seed).fit(neighbors).dimension_), 1)
            found = fondue_tf.search_with(
                probe, whole, estimator=mle(k, seed), max_dim=scale.max_dim
            )
            results[str(k)] = found.to_dict()
        return {"by_k": results}


def searches(
    lab: Lab, architecture: str = "conv", method: str = "fondue", epochs: int | None = None
) -> list[Search]:
    """Make a search for each dataset and seed, by default for the epochs that the paper gives."""
    usual = _EPOCHS[architecture]
    return [
        Search(source, lab.scale, architecture, method, epochs or usual[source.name], seed)
        for source in lab.sources(FONDUE_DATASETS)
        for seed in lab.seeds
    ]


def datasets(lab: Lab) -> tuple[str, ...]:
    """List the datasets that have rows in a table, whether or not they were measured."""
    return (*FONDUE_DATASETS, EMBEDDED) if lab.scale.name == "smoke" else FONDUE_DATASETS


def row(lab: Lab, dataset: str, done: Done, **labels: Any) -> dict[str, Any]:
    """Summarise one dataset's searches over the seeds, or say why there are none.

    Only searches whose status is `ok` count. The spread is the population's, as in the paper, and
    is left empty for a single search.
    """
    own = [(job, result) for job, result in done if job.source.name == dataset]
    results = pd.DataFrame(
        [result for _, result in own], columns=["latent_dim", "seconds", "models_trained", "status"]
    )
    ok = results[results.status == "ok"]
    answers = ok.latent_dim.astype(float)
    left_out = f"{len(own) - len(ok)} of {len(own)} searches are not ok, and are left out"
    return {
        "dataset": dataset,
        "scale": lab.scale.name,
        **labels,
        "latent_dim_mean": answers.mean(),
        "latent_dim_sd": answers.std(ddof=0) if len(ok) > 1 else math.nan,
        "seeds": len(ok) if own else None,
        "seconds": ok.seconds.astype(float).mean(),
        "models_trained": ok.models_trained.astype(float).mean(),
        "status": " ".join(dict.fromkeys(results.status)),
        "reason": (left_out if len(ok) < len(own) else "") if own else lab.reason(dataset),
        **provenance(own),
    }


def write_table(
    lab: Lab, number: int, rows: Sequence[Mapping[str, Any]], title: str, done: Done
) -> None:
    """Write our rows, with the published columns after our answer."""
    name = f"fondue_table{number}"
    table = writing.with_published(pd.DataFrame(rows), name, after="latent_dim_sd")
    lab.table(name, table, lab.caption(f"FONDUE, Table {number}: {title}", done))
