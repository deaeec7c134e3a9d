"""Measures scoring, filling and sampling beside the usual tools: `make study-uses`."""

import os
from pathlib import Path

import pandas as pd
from absl import app, flags

from experiments.lab import runner
from experiments.lab.runner import Lab, provenance
from experiments.studies import uses

_REAL_DATA = flags.DEFINE_string(
    "real_data", os.environ.get("FONDUE_TEST_DATA"), "A folder with `tables` and `outliers`."
)
_PEERS = flags.DEFINE_string("peers", None, "A Python that has miceforest, arfpy and pyod.")
_TASKS = flags.DEFINE_multi_enum("task", [*uses.TASKS], [*uses.TASKS], "What to do. Repeatable.")
_SEEDS = 3


def experiment(lab: Lab) -> None:
    if not _REAL_DATA.value:
        raise app.UsageError("Give the folder of real data as --real_data or FONDUE_TEST_DATA.")
    lab.runs, folder = lab.results / "runs" / "uses", str(Path(_REAL_DATA.value).absolute())
    jobs = [
        uses.Use(task, name, folder, seed, _PEERS.value)
        for task in _TASKS.value
        for name in filter(lab.wants, uses.TASKS[task][1])
        for seed in range(lab.seeds_given or _SEEDS)
    ]
    done = lab.run(jobs)
    for task in uses.TASKS:
        if own := [(job, result) for job, result in done if job.task == task]:
            rows = pd.DataFrame({"table": job.table, **result["found"]} for job, result in own)
            means = rows.groupby("table", sort=False).mean()
            means = means.map("{:.3f}".format, na_action="ignore").fillna("").reset_index()
            caption = f"Means over the seeds. Hardware: {provenance(own)['hardware']}."
            lab.table(f"uses_{task}", means, caption)


if __name__ == "__main__":
    runner.main(experiment, datasets=[name for _, names in uses.TASKS.values() for name in names])
