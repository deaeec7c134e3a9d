"""Runs an experiment: parses its flags, finds its data, does its jobs and writes its results."""

import dataclasses
import functools
import os
import pickle
import re
import shlex
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar

import pandas as pd
from absl import app, flags, logging
from matplotlib.figure import Figure

from experiments.lab import captions, measured, writing
from experiments.lab.jobs import Job, KeptJob
from experiments.lab.scales import EMBEDDED, FONDUE_DATASETS, RP_DATASETS, SCALES, STAND_IN
from experiments.lab.sources import Source
from fondue_tf import FondueError, LogProgress, Progress, backend
from fondue_tf.sweeps import Pool

J = TypeVar("J", bound=Job)
Done: TypeAlias = Sequence[tuple[Any, Mapping[str, Any]]]  # jobs, with their measurements
Task: TypeAlias = Callable[[Progress], object]

_SCALE = flags.DEFINE_enum("scale", "paper", list(SCALES), "How much of the paper to do.")
_RESULTS = flags.DEFINE_string("results", "results", "Where the runs, tables and figures go.")
_DATA_DIR = flags.DEFINE_string("data_dir", None, "The cache of prepared datasets.")
_FILES = flags.DEFINE_multi_string(
    "file", [], "NAME=PATH: a dataset from a local file. Repeatable."
)
_DATASETS = flags.DEFINE_list("datasets", None, "Only these datasets.")
_SEEDS = flags.DEFINE_integer("seeds", None, "How many seeds, in place of the scale's.", 1)
_WORKERS = flags.DEFINE_integer("workers", None, "Local Dask workers, one to a GPU.", 1)
_SCHEDULER = flags.DEFINE_string("scheduler", None, "The address of a Dask cluster.")
_SHARD = flags.DEFINE_string("shard", None, "i/n: do every n-th run, from 0, for a job array.")
_REUSE = flags.DEFINE_boolean("reuse", False, "Take what data/measured has, and train the rest.")
_DEVICE = flags.DEFINE_enum("device", "auto", ["auto", "cpu", "gpu"], "Where to compute.")

_LOG_EVERY = 30  # seconds


class Lab:
    """Holds the settings and the failures of one call of a script.

    Attributes:
        missing: Why each dataset that was asked for can't be used.
        failures: What makes the script fail, once it has done everything else.
    """

    def __init__(self, datasets: Iterable[str]) -> None:
        self.scale = SCALES[_SCALE.value]
        self.results = Path(_RESULTS.value).expanduser().resolve()
        self.runs = self.results / "runs" / self.scale.name
        if _REUSE.value:  # In a folder of its own, so that a call without the flag still trains.
            self.runs = self.runs.with_name(f"{self.scale.name}-reuse")
            measured.reuse(self.runs)
        self.seeds = range(_SEEDS.value or self.scale.seeds)
        self.seeds_given = _SEEDS.value
        self.pool = Pool(_WORKERS.value, _SCHEDULER.value, _SHARD.value, _DEVICE.value)
        self.missing: dict[str, str] = {}
        self.failures: list[str] = []
        self._ready: set[str] = set()
        self._files: dict[str, list[str]] = {}
        for name, _, path in (given.partition("=") for given in _FILES.value):
            self._files.setdefault(name.lower(), []).append(str(Path(path).expanduser().absolute()))
        self._asked = _DATASETS.value and [name.strip().lower() for name in _DATASETS.value]
        if unknown := {*self._files, *(self._asked or ())} - set(datasets):
            raise app.UsageError(
                f"There is no dataset {', '.join(sorted(unknown))}. Write --file=NAME=PATH and "
                f"--datasets=NAME,NAME with names among: {', '.join(datasets)}."
            )

    @property
    def fondue_datasets(self) -> tuple[str, ...]:
        """FONDUE's datasets, after the stand-in for Symsol if a flag names that."""
        return (STAND_IN, *FONDUE_DATASETS) if self.names(STAND_IN) else FONDUE_DATASETS

    def wants(self, name: str) -> bool:
        """Say whether `--datasets` allows a dataset."""
        return not self._asked or name in self._asked

    def names(self, name: str) -> bool:
        """Say whether `--datasets` or `--file` names a dataset."""
        return name in self._files or name in (self._asked or ())

    def sources(self, names: Sequence[str], embedded: bool = True) -> list[Source]:
        """Prepare the named datasets, and return those that exist. `smoke` adds an embedded set."""
        found = [source for name in names if (source := self._source(name))]
        return [*found, Source(EMBEDDED)] if embedded and self.scale.name == "smoke" else found

    def _source(self, name: str) -> Source | None:
        # The path must be absolute, since a cluster's workers start in other folders.
        cache = Path(_DATA_DIR.value or os.environ.get("TFDS_DATA_DIR") or "data/prepared")
        source = Source(name, tuple(self._files.get(name, ())), str(cache.expanduser().absolute()))
        if not self.wants(name):
            self.missing[name] = "not run: left out by --datasets"
        elif self.scale.name == "smoke" and not source.files:
            self.missing[name] = f"no data: smoke fetches nothing; give --file={name}=PATH"
        elif name not in self.missing:
            try:
                if name not in self._ready:
                    logging.info("Using %s.", source.describe())
                    self._ready.add(name)
                return source
            except FondueError as error:
                self.missing[name] = f"no data: {error}"
                logging.warning("%s has %s", name, self.missing[name])
                if self.scale.name == "paper" or source.files or self._asked:
                    self.failures.append(f"{name} has {self.missing[name]}")
        return None

    def run(self, jobs: Iterable[J]) -> list[tuple[J, dict[str, Any]]]:
        """Do this shard's unfinished jobs, and return every finished one with its measurements."""
        named = {job.name: job for job in jobs}
        todo = [job for job in self.pool.share(named).values() if job.saved(self.runs) is None]
        trainings = sum(job.trainings for job in todo)
        logging.info(
            "Ahead: %d of %d runs, with about %d trainings.", len(todo), len(named), trainings
        )
        for pool, alone in ((self.pool, False), (Pool(), True)):
            tasks: dict[str, Task] = {
                j.name: functools.partial(_with_command(j).run, self.runs)
                for j in todo
                if j.alone == alone
            }
            if pool.scheduler:
                tasks = {name: _with_import_path(task) for name, task in tasks.items()}
            for name, error in pool.run(tasks, LogProgress(logging.info, _LOG_EVERY)):
                self.failures += [f"{name} failed: {error}"] if error else []
        # For a finished job `run` trains nothing. It lets a search write its result for `collect`.
        done = [job for job, _ in self.finished(named.values())]
        return [(job, _with_command(job).run(self.runs, Progress())) for job in done]

    def finished(self, jobs: Iterable[J]) -> list[tuple[J, dict[str, Any]]]:
        """Return the jobs that any shard has finished, with their measurements."""
        saved = ((job, job.saved(self.runs)) for job in jobs)
        return [(job, result) for job, result in saved if result is not None]

    def reason(self, name: str) -> str:
        """Say why a measurement on a dataset is empty."""
        return self.missing.get(name, "not finished: it failed, or is another shard's")

    def caption(self, title: str, done: Done) -> str:
        """Add to a title the scale, the data and hardware of its jobs, and what was reused."""
        data, hardware = provenance(done).values()
        seeds = f", with --seeds={self.seeds_given}" if self.seeds_given else ""
        scale = f"Scale {self.scale.name}: {self.scale.summary}{captions.departures(done)}{seeds}."
        if not done:
            return f"{title}. {scale} Nothing was trained."
        return f"{title}. {scale} Data: {data}. Hardware: {hardware}.{captions.reuse(done)}"

    def table(self, name: str, table: pd.DataFrame, caption: str) -> None:
        """Print a table, and write it as CSV, Markdown and LaTeX."""
        print(writing.write_table(self.results / name, table, caption), flush=True)

    def figure(self, name: str, figure: Figure, caption: str) -> None:
        """Write a figure as PNG and PDF."""
        writing.write_figure(self.results / name, figure, caption)
        print(f"Wrote {self.results / name}.png and .pdf", flush=True)


def _with_command(job: Job) -> Job:
    """Tell a job the command that asked for it, without the folders of this machine."""
    words = ["python", "-m", f"experiments.{Path(sys.argv[0]).stem}"]
    given = [word for word in sys.argv[1:] if not word.startswith(("--results=", "--data_dir="))]
    words += [re.sub(r"[^=]*/", "", w) if w.startswith("--file=") else w for w in given]
    return dataclasses.replace(job, command=shlex.join(words)) if isinstance(job, KeptJob) else job


def _with_import_path(task: Task) -> Task:
    """Wrap a task for a cluster, on which `experiments` is on the disk but isn't installed."""
    import cloudpickle  # It comes with Dask.

    root, pickled = str(Path(__file__).resolve().parents[2]), cloudpickle.dumps(task)

    # Dask sends an inner function's code, so reading this one imports nothing of ours.
    def run(progress: Any) -> object:
        if root not in sys.path:
            sys.path.insert(0, root)
        return pickle.loads(pickled)(progress)

    return run


def provenance(done: Done) -> dict[str, str]:
    """Name the data and the hardware behind some measurements."""
    devices = (device for _, result in done for device in result["device"].split("; "))
    return {
        "data": "; ".join(dict.fromkeys(result["data"] for _, result in done)),
        "hardware": "; ".join(dict.fromkeys(devices)),
    }


class Experiment(NamedTuple):
    """The jobs that a table or figure needs, and what writes it from those that are finished."""

    jobs: Callable[[Lab], Sequence[Job]]
    write: Callable[[Lab, Done], None]


def reproduce(*experiments: Experiment) -> None:
    """Do the jobs of some experiments together, a shared one only once, and write the results."""

    def work(lab: Lab) -> None:
        needs = [experiment.jobs(lab) for experiment in experiments]
        lab.run(job for jobs in needs for job in jobs)
        for experiment, jobs in zip(experiments, needs, strict=True):
            experiment.write(lab, lab.finished(jobs))

    main(work)


def main(work: Callable[[Lab], None], datasets: Iterable[str] = ()) -> None:
    """Parse the flags, do the work, and fail at the end if anything was left undone."""

    def run(words: list[str]) -> None:
        if words[1:]:
            raise app.UsageError(f"Only flags are taken; got {' '.join(words[1:])}.")
        logging.get_absl_handler().setFormatter(None)
        warnings.showwarning = lambda message, *_, **__: logging.warning("Warning: %s", message)
        try:
            # With a scheduler the GPUs are the workers', and this may be a login node without one.
            is_remote = _SCHEDULER.value and _DEVICE.value == "gpu"
            backend.configure_process("auto" if is_remote else _DEVICE.value)
            lab = Lab(list(dict.fromkeys([*FONDUE_DATASETS, STAND_IN, *RP_DATASETS, *datasets])))
            work(lab)
        except FondueError as error:
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(error.exit_code)
        except KeyboardInterrupt:
            sys.exit("Interrupted. The same command goes on from here.")
        sys.exit("\n".join(lab.failures) or None)

    app.run(run)
