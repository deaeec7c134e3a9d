"""Runs independent tasks, in this process or on Dask. A task that fails doesn't stop the rest."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from fondue_tf import backend
from fondue_tf.errors import ConfigError, FondueError, check_choice, check_integer
from fondue_tf.records.progress import Pace, Progress
from fondue_tf.runs import atomic

Task: TypeAlias = Callable[[Progress], object]
T = TypeVar("T")

# Above this many runs in one process, say that memory grows: TensorFlow would keep about a gigabyte
# of XLA programs.
_MANY = 50


@dataclass(frozen=True)
class Pool:
    """With no arguments, tasks run in this process, one after another.

    Args:
        workers: How many local Dask workers to start. Each has a GPU, if there are any, and a
            share of the cores.
        scheduler: The address of a Dask cluster that shares this filesystem, or its scheduler file.
        shard: `i/n`, counting from 0, to do only every n-th task. This needs no Dask.
        device: `auto`, `cpu` or `gpu`, for the workers.

    >>> Pool(shard="1/2").share({"a": 0, "b": 1, "c": 2, "d": 3})
    {'b': 1, 'd': 3}
    """

    workers: int | None = None
    scheduler: str | None = None
    shard: str | None = None
    device: str = "auto"

    def __post_init__(self) -> None:
        check_choice("device", self.device, backend.DEVICES)
        if self.workers is not None:
            check_integer("workers", self.workers)
            if self.scheduler:
                raise ConfigError("--workers starts a cluster and --scheduler joins one. Give one.")
        self.share({})

    def share(self, tasks: Mapping[str, T]) -> dict[str, T]:
        """Return this shard's tasks. Pass finished ones too, so all shards number them alike."""
        match = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", self.shard or "0/1")
        if not match or int(match[1]) >= int(match[2]):
            raise ConfigError(
                f"shard must be i/n, with i from 0 to n − 1, as in 0/4; got {self.shard!r}."
            )
        return dict(list(tasks.items())[int(match[1]) :: int(match[2])])

    def run(
        self, tasks: Mapping[str, Task], progress: Progress
    ) -> Iterator[tuple[str, str | None]]:
        """Call each task, and as each ends give its name and its error, or None.

        A task whose worker is killed is called again, so it should take up where it stopped.
        """
        if not tasks:
            return
        if self.workers or self.scheduler:
            ends = self._on_dask(tasks, progress)
        else:
            if len(tasks) > _MANY:
                progress.note(
                    f"Memory grows with each new shape of model in these {len(tasks):,} runs. "
                    "With --workers, even if only 1, the process is replaced now and then."
                )
            ends = ((name, attempt(task, progress)) for name, task in tasks.items())
        pace = Pace()
        for done, (name, error) in enumerate(ends, 1):
            left = f"; about {pace.time_left(done, len(tasks))}" if done < len(tasks) else ""
            ending = f"failed: {error}" if error else "is done."
            progress.note(f"{name} {ending} ({done} of {len(tasks)}{left})")
            yield name, error

    def _on_dask(
        self, tasks: Mapping[str, Task], progress: Progress
    ) -> Iterator[tuple[str, str | None]]:
        try:
            from fondue_tf.sweeps import cluster
        except ModuleNotFoundError as error:
            raise ConfigError(
                "--workers and --scheduler need Dask: pip install 'dask[distributed]'. --shard "
                "works without it."
            ) from error
        workers = min(self.workers or 0, len(tasks))
        return cluster.run(attempt, tasks, workers, self.scheduler, self.device, progress)


def attempt(task: Task, progress: Progress) -> str | None:
    """Call a task, and return its error as a sentence."""
    try:
        task(progress)
    except FondueError as error:
        return str(error)
    except Exception as error:
        if backend.is_out_of_memory(error):
            return backend.OUT_OF_MEMORY
        return f"{type(error).__name__}: {error}"
    return None


def remember(path: str | os.PathLike, compute: Callable[[], Any]) -> Any:
    """Return the JSON in a file, computing it and writing it whole first if it isn't there.

    A task that keeps its results this way can be called again after a kill at little cost.
    """
    file = Path(path)
    if not file.exists():
        atomic.write_json(file, compute())
    return json.loads(file.read_bytes())
