"""A job whose result follows from other jobs' measurements, as a search's does from its models."""

import abc
import json
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

from experiments.lab.jobs import MEASURED, PaperJob
from fondue_tf import Progress

Ask: TypeAlias = Callable[[PaperJob], dict[str, Any]]  # gives a job's measurements


class _UnfinishedError(Exception):
    """A job that was asked for has no measurements yet."""


@dataclass(frozen=True)
class DerivedJob(PaperJob):
    """Works out its result each time, so a change to its rules can't leave a stale answer.

    The result is written to its folder only for `make collect`, and is never read back.
    """

    uses_backend: ClassVar[bool] = False

    @abc.abstractmethod
    def work_out(self, ask: Ask, progress: Progress) -> dict[str, Any]:
        """Return the result, getting every measurement through `ask`."""

    def measure(self, folder: Path, progress: Progress) -> dict[str, Any]:
        return self._result(lambda job: job.run(folder.parent, progress), progress)

    def run(self, runs: Path, progress: Progress) -> dict[str, Any]:
        folder = runs / self.folder_name
        result = self.measure(folder, progress)
        folder.mkdir(parents=True, exist_ok=True)
        partial = folder / f"{uuid.uuid4().hex}.partial"  # Another shard may be writing too.
        partial.write_text(json.dumps(result), "utf-8")
        partial.replace(folder / MEASURED)
        return result

    def saved(self, runs: Path) -> dict[str, Any] | None:
        def ask(job: PaperJob) -> dict[str, Any]:
            if (found := job.saved(runs)) is None:
                raise _UnfinishedError
            return found

        try:
            return self._result(ask, Progress())
        except _UnfinishedError:
            return None

    def origins(self, result: dict[str, Any]) -> dict[str, Any]:
        return result["origins"]

    def _result(self, get: Ask, progress: Progress) -> dict[str, Any]:
        """Work out the result, and give it the hardware and the date of the jobs behind it."""
        parts: list[dict[str, Any]] = []
        origins: dict[str, Any] = {}

        def ask(job: PaperJob) -> dict[str, Any]:
            parts.append(get(job))
            origins.update(job.origins(parts[-1]))
            return parts[-1]

        found = self.work_out(ask, progress)
        behind = {
            "device": "; ".join(dict.fromkeys(part["device"] for part in parts)),
            "measured_at": max(part.get("measured_at") or "" for part in parts),
            "origins": origins,
        }
        return found | self.labels() | behind
