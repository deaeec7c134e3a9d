"""A piece of work with a folder of its own. Experiments that ask for the same one share it."""

import abc
import datetime
import functools
import hashlib
import json
import os
import shutil
import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from experiments.lab.scales import Scale
from experiments.lab.sources import Source
from fondue_tf import Progress, backend
from fondue_tf.sweeps import remember

MEASURED = "measured.json"


@dataclass(frozen=True)
class Job(abc.ABC):
    """A piece of work. Its folder is named from all that sets it apart from others of its scale.

    Attributes:
        alone: Whether it is a timing, which no other job may run beside.
        uses_backend: Whether it runs on the backend's device. If not, NumPy does it on the CPU.
    """

    alone: ClassVar[bool] = False
    uses_backend: ClassVar[bool] = True

    @property
    @abc.abstractmethod
    def name(self) -> str:
        """What messages call it."""

    @property
    def folder_name(self) -> str:
        """The name of its folder."""
        return self.name

    @property
    def trainings(self) -> int:
        """About how many models it trains."""
        return 1

    @property
    @abc.abstractmethod
    def data(self) -> str:
        """What it is measured on, for a caption."""

    @abc.abstractmethod
    def measure(self, folder: Path, progress: Progress) -> dict[str, Any]:
        """Do what is left of the work, and return the measurements as JSON values."""

    def run(self, runs: Path, progress: Progress) -> dict[str, Any]:
        """Return the measurements, after making and saving them if need be."""
        folder = runs / self.folder_name
        return remember(folder / MEASURED, lambda: self.labels() | self.measure(folder, progress))

    def labels(self) -> dict[str, Any]:
        """Return what is saved with the measurements, to say what they are of."""
        return {"data": self.data, "device": hardware(self.uses_backend)}

    def saved(self, runs: Path) -> dict[str, Any] | None:
        """Return the measurements, or None if the job isn't finished."""
        path = runs / self.folder_name / MEASURED
        return json.loads(path.read_text()) if path.exists() else None


@dataclass(frozen=True)
class KeptJob(Job):
    """A job whose measurements `make collect` can keep, with where they came from.

    It must have a field `scale`.

    Attributes:
        command: The one that asked for it.
        kept_in: The table in `data/measured` to which `make collect` adds it, if any.
    """

    command: str = field(default="", kw_only=True, compare=False)

    kept_in: ClassVar[str] = ""

    def labels(self) -> dict[str, Any]:
        fields = {name: value for name, value in vars(self).items() if name != "source"}
        origin = {
            "scale": fields["scale"].name,
            "commit": _commit(),
            "kept_in": self.kept_in,
            "run": self.name,
            "measured_at": datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds"),
        }
        return fields | super().labels() | origin


@dataclass(frozen=True)
class PaperJob(KeptJob):
    """A job on one of a paper's datasets. After a change to any setting it has another folder.

    Attributes:
        kind: What a caption calls such jobs.
    """

    source: Source
    scale: Scale

    kind: ClassVar[str] = "models"

    @abc.abstractmethod
    def settings(self) -> dict[str, Any]:
        """Return everything that its measurements depend on, apart from the data and the code."""

    @property
    def published(self) -> Mapping[str, Any]:
        """The paper's value of each setting for which it gives one."""
        return {}

    @property
    def folder_name(self) -> str:
        return folder_name(self.name, self.spelled(self.settings()))

    def spelled(self, settings: Mapping[str, Any]) -> str:
        """Write the data and some settings as one line, which is the same on every machine."""
        every = {"data": self.source.identity, **settings}
        return " ".join(f"{name}={every[name]}" for name in sorted(every))

    def origins(self, result: dict[str, Any]) -> dict[str, Any]:
        """Describe each measurement behind a result: its kind, and its commit if it was reused."""
        commit = result["commit"] if result.get("is_reused") else None
        return {self.name: {"kind": self.kind, "reused_from": commit}}

    @property
    def data(self) -> str:
        return self.source.describe()

    def labels(self) -> dict[str, Any]:
        settings = self.spelled(self.settings())
        return {"dataset": self.source.name} | super().labels() | {"settings": settings}


def hardware(uses_backend: bool = True) -> str:
    """Name what does the work, and the backend too unless that is TensorFlow."""
    device = backend.describe_device(gpu=uses_backend)
    if not uses_backend:
        return device
    import keras

    return f"{device}, with JAX" if keras.backend.backend() == "jax" else device


def folder_name(name: str, settings: str) -> str:
    """Add to a name a hash of some settings, as `PaperJob.spelled` writes them."""
    return f"{name}-{hashlib.sha256(settings.encode()).hexdigest()[:10]}"


class Stopwatch(Progress):
    """Passes on the progress of a training, and times its steps without their compilation."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._marks = progress, list[tuple[int, float, float]]()

    def note(self, message: str) -> None:
        self._progress.note(message)

    def advance(self, task: str, done: int, total: int, detail: str = "") -> None:
        self._progress.advance(task, done, total, detail)
        self._marks[2:] = [(done, time.perf_counter(), time.process_time())]

    def seconds(self, steps: int) -> dict[str, float | None]:
        """Return the time of so many steps at this pace, by the clock and of the processor."""
        if len(self._marks) < 3 or self._marks[1][0] >= self._marks[2][0]:
            return {"seconds": None, "processor_seconds": None}
        done, clock, processor = (b - a for a, b in zip(*self._marks[1:], strict=True))
        return {"seconds": clock * steps / done, "processor_seconds": processor * steps / done}


@functools.cache
def _commit() -> str:
    """Name the code's commit. A copy without git's folder is told it in FONDUE_COMMIT."""
    if "FONDUE_COMMIT" in os.environ or not shutil.which("git"):
        return os.environ.get("FONDUE_COMMIT", "unknown")
    command = ["git", "-C", str(Path(__file__).parent), "rev-parse", "--short", "HEAD"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() or "unknown"
