"""A piece of work with a folder of its own. Experiments that ask for the same one share it."""

import abc
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from experiments.lab.scales import Scale
from experiments.lab.sources import Source
from fondue_tf import Progress, backend
from fondue_tf.sweeps import remember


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
        """The name of its folder."""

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

    def run(self, runs: Path, progress: Progress) -> None:
        """Measure, and save the measurements."""
        folder = runs / self.name
        where = {"data": self.data, "device": backend.describe_device(gpu=self.uses_backend)}
        remember(folder / "measured.json", lambda: self.measure(folder, progress) | where)

    def saved(self, runs: Path) -> dict[str, Any] | None:
        """Return the measurements, or None if the job isn't finished."""
        path = runs / self.name / "measured.json"
        return json.loads(path.read_text()) if path.exists() else None


@dataclass(frozen=True)
class PaperJob(Job):
    """A job on one of a paper's datasets."""

    source: Source
    scale: Scale

    @property
    def data(self) -> str:
        return self.source.describe()
