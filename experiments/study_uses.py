"""Measures scoring, filling, sampling and features beside the usual tools: `make study-uses`."""

import logging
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
_PANELS = flags.DEFINE_string("panels", None, "A folder with the tables of `studies/panels.py`.")
_PEERS = flags.DEFINE_string("peers", None, "A Python that has miceforest, arfpy and pyod.")
_TASKS = flags.DEFINE_multi_enum("task", [*uses.TABLES], [*uses.TABLES], "What to do. Repeatable.")
_SEEDS = 3


def experiment(lab: Lab) -> None:
    if not _REAL_DATA.value:
        raise app.UsageError("Give the folder of real data as --real_data or FONDUE_TEST_DATA.")
    lab.runs = lab.results / "runs" / "uses"
    folders: dict[str, str | None] = dict.fromkeys(_TASKS.value, _REAL_DATA.value)
    if "panels" in folders:
        folders["panels"] = _PANELS.value
        if not _PANELS.value:
            logging.warning("The panels are left out. Give their folder as --panels.")
    jobs = [
        uses.Use(task, name, str(Path(folder).absolute()), seed, _PEERS.value)
        for task, folder in folders.items()
        if folder
        for name in filter(lab.wants, uses.TABLES[task])
        for seed in range(lab.seeds_given or _SEEDS)
    ]
    done = lab.run(jobs)
    for task in uses.TABLES:
        if own := [(job, result) for job, result in done if job.task == task]:
            rows = pd.DataFrame({"table": job.table, **result["found"]} for job, result in own)
            means = rows.groupby("table", sort=False).mean()
            means = means.map("{:.3f}".format, na_action="ignore").fillna("").reset_index()
            caption = f"Means over the seeds. Hardware: {provenance(own)['hardware']}."
            lab.table(f"uses_{task}", means, caption)


if __name__ == "__main__":
    runner.main(experiment, datasets=[name for names in uses.TABLES.values() for name in names])
