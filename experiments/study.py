"""Every method on the same data, against the goals: `make study`.

The work goes in order of worth, and the tables are written after each round, so a study that is
cut short still says something. A rerun skips what is done.
"""

import dataclasses
import itertools
from collections.abc import Mapping
from typing import Any

from experiments.lab import runner
from experiments.lab.runner import Lab
from experiments.studies import summary
from experiments.studies.cases import CASES
from experiments.studies.searches import Search, at_hand

_LADDER = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
_SEEDS = 3


def experiment(lab: Lab) -> None:
    lab.runs = lab.results / "runs" / "study"
    cases = at_hand(lab, CASES)
    later = range(1, lab.seeds_given or _SEEDS)
    # Two more seeds of `fondue` would take the study far beyond two hours.
    repeated = ("single", "fondue") if lab.seeds_given else ("single",)

    def each(method: str, seed: int) -> list[Search]:
        return [Search(name, source, method, seed) for name, source in cases.items()]

    # A round has a job for each dataset, in one order, so a shard keeps to its own datasets.
    first = each("single", 0)
    lab.run(first)
    rounds = [
        each("fondue", 0),
        [_grid(job, job.saved(lab.runs)) for job in first],
        each("variable_types", 0),
        *(each(method, seed) for method in repeated for seed in later),
    ]
    for jobs in rounds:
        lab.run(jobs)
        done = lab.finished(itertools.chain(first, *rounds))  # by any shard, and in any round
        summary.write(lab, done, show=jobs is rounds[-1])


def _grid(single: Search, result: Mapping[str, Any] | None) -> Search:
    """Sizes around the data's dimension, and the answer, each trained as long as `single`."""
    job = dataclasses.replace(single, method="grid")
    if result is None:  # It is another shard's, or has failed.
        return job
    dimension = result["data_dimension"]
    around = [size for size in _LADDER if dimension / 2 <= size <= max(2.5 * dimension, 6)]
    sizes = tuple(sorted({2, *around, result["latent_dim"] or 2}))
    return dataclasses.replace(job, sizes=sizes, steps=result["fit"]["train_steps"])


if __name__ == "__main__":
    runner.main(experiment, datasets=CASES)
