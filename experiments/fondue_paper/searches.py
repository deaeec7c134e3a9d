"""The paper's searches, and the tables of their answers.

A search asks for models one by one, so every k and both algorithms share those that they can.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from absl import flags

import fondue_tf
from experiments.fondue_paper.models import (
    LATE_START,
    NETWORK,
    PRESET,
    PUBLISHED,
    Dimensions,
    Model,
)
from experiments.lab import writing
from experiments.lab.derived import Ask, DerivedJob
from experiments.lab.runner import Done, Lab, provenance
from experiments.lab.scales import EMBEDDED, STAND_IN
from fondue_tf import Progress
from fondue_tf.sweeps import settings_of

_SHARED_ADAM = flags.DEFINE_boolean(
    "shared_adam", True, "Carry Adam's count of steps over in a search, as the authors' code does."
)

# Those of Tables 1 and 6.
CONV_EPOCHS = {"symsol": 2, STAND_IN: 2, "dsprites": 1, "celeba": 1, EMBEDDED: 3}
_FC_EPOCHS = {"symsol": 6, STAND_IN: 6, "dsprites": 1, "celeba": 9, EMBEDDED: 3}
_USUAL_MODELS = 6


@dataclass(frozen=True)
class Search(DerivedJob):
    """Runs Algorithm 1, `fondue`, or Algorithm 3, `variable_types`, as the preset does."""

    architecture: str
    method: str
    epochs: int
    k: int
    shared_adam: bool
    seed: int

    @property
    def name(self) -> str:
        how = f"{self.architecture}-{self.method}-epochs{self.epochs}-k{self.k}"
        return f"{self.source.key}-{how}{'-shared' * self.shared_adam}-seed{self.seed}"

    @property
    def kept_in(self) -> str:  # type: ignore[override]
        if self.method == "variable_types":
            return "fondue_table7"
        if self.architecture == "fc":
            return "fondue_table6"
        if self.epochs != CONV_EPOCHS[self.source.name]:
            return "fondue_epochs"
        return "fondue_table1" if self.k == 20 else "fondue_table8"

    @property
    def published(self) -> Mapping[str, Any]:
        return PUBLISHED

    @property
    def trainings(self) -> int:
        return _USUAL_MODELS if self.method == "fondue" else 1

    def model(self, size: int, is_first: bool) -> Model:
        """Make the job of one of its models."""
        steps = self.scale.steps_for(self.source.name, self.epochs)
        start = LATE_START if self.shared_adam and not is_first else 0
        where = self.source, self.scale, self.architecture
        return Model(*where, size, self.seed, steps, start, command=self.command)

    def settings(self) -> dict[str, Any]:
        models = self.model(1, is_first=False).settings()
        del models["latent_dim"]
        own = {"method": self.method, "k": self.k, "max_dim": self.scale.max_dim}
        if self.method == "fondue":
            own["threshold"] = settings_of("search", preset=PRESET)["threshold"]
            own["shared_adam"] = self.shared_adam
        return models | own

    def work_out(self, ask: Ask, progress: Progress) -> dict[str, Any]:
        images = Dimensions(self.source, self.scale, self.seed, command=self.command)
        dimension = ask(images)[f"mle_k{self.k}"]
        whole, most = max(math.floor(dimension), 1), self.scale.max_dim
        seen: dict[int, dict[str, Any]] = {}

        def examine(size: int) -> dict[str, Any]:
            found = ask(self.model(size, not seen))
            seen[size] = found | {"gap": found[f"sampled_k{self.k}"] - found[f"mean_k{self.k}"]}
            gap = seen[size]["gap"]
            progress.note(f"Size {size} has a gap of {gap:.2f} after {found['steps']:,} steps.")
            return seen[size]

        if self.method == "fondue":
            largest_gap = self.settings()["threshold"] * whole
            answer = fondue_tf.fondue(lambda size: examine(size)["gap"] <= largest_gap, whole, most)
            judged = seen.get(answer)
        else:
            judged = _with_a_spare_latent(examine, 2 * whole, most)
            answer = judged["active"]
        is_collapsed = not (answer and judged and judged["informative_dim"])
        times = pd.DataFrame(seen.values())[["seconds", "processor_seconds"]].astype(float)
        return {
            "latent_dim": int(answer),
            "status": "collapsed" if is_collapsed else "at_max_dim" if answer == most else "ok",
            "seeds": 1,
            "steps_per_model": self.model(1, True).steps,
            "data_dimension": dimension,
            "sizes_and_gaps": ", ".join(f"{n}: {each['gap']:.2f}" for n, each in seen.items()),
            "models_trained": len(seen),
            **{name: None if each.isna().any() else each.sum() for name, each in times.items()},
        }


def _with_a_spare_latent(
    examine: Callable[[int], dict[str, Any]], size: int, most: int
) -> dict[str, Any]:
    """Double the size until some latent isn't active, as Algorithm 3 does."""
    while (found := examine(min(size, most)))["active"] == size < most:
        size *= 2
    return found


def searches(
    lab: Lab, architecture: str = NETWORK, method: str = "fondue", epochs: int = 0, k: int = 20
) -> list[Search]:
    """Make a search for each dataset and seed, by default for the epochs that the paper gives."""
    usual = _FC_EPOCHS if architecture == "fc" else CONV_EPOCHS
    shared = _SHARED_ADAM.value and method == "fondue"
    return [
        Search(source, lab.scale, architecture, method, epochs or usual[source.name], k, shared, n)
        for source in lab.sources(lab.fondue_datasets)
        for n in lab.seeds
    ]


def datasets(lab: Lab) -> tuple[str, ...]:
    """List the datasets that have rows in a table, whether or not they were measured."""
    return (*lab.fondue_datasets, EMBEDDED) if lab.scale.name == "smoke" else lab.fondue_datasets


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
