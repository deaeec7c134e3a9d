"""Compares `prune` with the usual ways to count factors: `make study`.

Each search is saved, so a rerun does only what is missing.
"""

import os
from pathlib import Path

from absl import flags

from experiments.lab import runner
from experiments.lab.runner import Lab
from experiments.studies import summary
from experiments.studies.cases import CASES, IMAGES
from experiments.studies.counting import REAL, Count
from experiments.studies.searches import Search, at_hand
from experiments.studies.tables import KINDS

_REAL_DATA = flags.DEFINE_string(
    "real_data", os.environ.get("FONDUE_TEST_DATA"), "A folder whose `tables` has the real tables."
)
_SEEDS = 3


def experiment(lab: Lab) -> None:
    lab.runs, seeds = lab.results / "runs" / "study", lab.seeds_given or _SEEDS
    tables: dict[str, str | None] = dict.fromkeys(filter(lab.wants, KINDS))
    for name in filter(lab.wants, REAL if _REAL_DATA.value else ()):
        tables[name] = str(Path(_REAL_DATA.value or "", "tables", f"{name}.csv").absolute())

    def count(method: str, name: str) -> Count:
        # `single` is slow on noisy tables, and a table with no known answer needs no repeats.
        is_once = method == "single" or (name in REAL and not REAL[name].factors)
        return Count(name, tables[name], method, 1 if is_once and not lab.seeds_given else seeds)

    images = at_hand(lab, IMAGES).items()
    rounds: list[list] = [
        *([count(method, name) for name in tables] for method in ("prune", "peers", "single")),
        [Search(*case, method, 0) for method in ("prune", "single") for case in images],
    ]
    for jobs in rounds:
        lab.run(jobs)
    summary.write(lab, lab.finished(job for jobs in rounds[:-1] for job in jobs))
    summary.write_images(lab, lab.finished(rounds[-1]))


if __name__ == "__main__":
    runner.main(experiment, datasets=[*KINDS, *REAL, *CASES])
