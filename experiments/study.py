"""Compares `prune` with the usual ways to count factors, and with PCA on images: `make study`.

Each search is saved, so a rerun does only what is missing.
"""

import os

from absl import flags

from experiments.lab import runner
from experiments.lab.runner import Lab
from experiments.studies import benchmark, images, summary
from experiments.studies.cases import CASES
from experiments.studies.checks import GRID_TABLES, Grid, NewGroups
from experiments.studies.counting import REAL, Count, file_of
from experiments.studies.structured import GROUPED, KINDS

_REAL_DATA = flags.DEFINE_string(
    "real_data", os.environ.get("FONDUE_TEST_DATA"), "A folder whose `tables` has the real tables."
)
_SEEDS = 3


def experiment(lab: Lab) -> None:
    lab.runs, seeds = lab.results / "runs" / "study", lab.seeds_given or _SEEDS
    tables: dict[str, str | None] = dict.fromkeys(filter(lab.wants, KINDS))
    for name in filter(lab.wants, REAL if _REAL_DATA.value else ()):
        tables[name] = file_of(name, _REAL_DATA.value or "")

    def count(method: str, name: str) -> Count:
        # A table with no known answer needs no repeats.
        is_unknown = name in REAL and not (REAL[name].factors or REAL[name].like)
        is_once = is_unknown or (name in REAL and method == "peers")
        return Count(name, tables[name], method, 1 if is_once and not lab.seeds_given else seeds)

    pruned = [count("prune", name) for name in tables]
    lab.run(pruned)
    checks: list = [NewGroups(name, seeds) for name in GROUPED if name in tables]
    for job, result in lab.finished(pruned):
        if job.file and job.table in GRID_TABLES and (size := result["runs"][0]["latent_dim"]):
            checks.append(Grid(job.table, job.file, size))
    peers = [count("peers", name) for name in tables]
    lab.run(checks)
    lab.run(peers)
    summary.write(lab, lab.finished([*pruned, *peers]), lab.finished(checks))
    if lab.wants(benchmark.NAME):
        benchmark.study(lab)
    images.study(lab)


if __name__ == "__main__":
    runner.main(experiment, datasets=[*KINDS, *REAL, *CASES, benchmark.NAME])
