"""Writes a run folder, and checks that a call may resume one that exists."""

import contextlib
import hashlib
import importlib.metadata
import json
import os
import platform
import re
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from fondue_tf import backend
from fondue_tf.datasets import Dataset, load_data
from fondue_tf.errors import RunError, RunWarning, raised_so_far, warn
from fondue_tf.records import Fit, Trial, files
from fondue_tf.records.base import Record
from fondue_tf.records.inspection import Inspection
from fondue_tf.records.request import Request
from fondue_tf.records.settings import CUSTOM, Settings
from fondue_tf.runs import atomic
from fondue_tf.runs.checkpoints import Checkpoints
from fondue_tf.runs.lock import locked
from fondue_tf.runs.reading import Run, load_run, read_evidence

_LIBRARIES = ("fondue_tf", "keras", "tensorflow", "jax", "numpy")


@dataclass(frozen=True)
class AutoFolder:
    """A folder under `parent` named from the data and settings, so that a requeued job finds it."""

    parent: str = "runs"


RunDir: TypeAlias = str | os.PathLike | AutoFolder | None


class RunFolder:
    """One run's folder. With no `run_dir`, it keeps nothing and every write is skipped.

    Attributes:
        path: Where it is, or None.
        earlier: What the folder held before this call, or None.
    """

    def __init__(self, run_dir: RunDir, command: str, data: Dataset, request: Request) -> None:
        """Look at the folder, writing nothing."""
        self._command = command
        self._data = data
        self._inspection: Inspection | None = None
        if isinstance(run_dir, AutoFolder):
            given = json.dumps([files.FORMAT_VERSION, request.to_dict()], sort_keys=True)
            name = folder_name(command, data.name, data.fingerprint, given)
            run_dir = Path(run_dir.parent) / name
        self.path = None if run_dir is None else Path(run_dir).expanduser()
        self.earlier = self._read()

    @property
    def name(self) -> str | None:
        """The path, as results report it."""
        return None if self.path is None else str(self.path)

    @property
    def settings(self) -> Settings | None:
        """The settings that a call inherits."""
        return self.earlier.settings if self.earlier else None

    @contextlib.contextmanager
    def open(
        self,
        settings: Settings,
        may_change: Collection[str] = (),
        inspection: Inspection | None = None,
    ) -> Iterator[None]:
        """Lock the folder, and record the settings or check them against those it has.

        `inspection` says what was decided about the data, for the report and `fondue inspect`.
        """
        if self.path is None:
            yield
            return
        with locked(self.path):
            self.earlier = self._read()  # Another process may have run since the first look.
            self._inspection = inspection
            if self.earlier:
                self._compare(self.earlier, settings, may_change)
            else:
                self._write_config(settings)
            yield

    def inside(self, name: str) -> Path | None:
        """The path of a subfolder that holds a run of its own."""
        return self.path / name if self.path else None

    def checkpoints(self, name: str) -> Checkpoints | None:
        """Return the checkpoints of one model, or None if there is no folder."""
        return Checkpoints(self.path, name, self.check_data) if self.path else None

    def add_fit(self, fit: Fit) -> None:
        """Add a line to `fits.jsonl`."""
        if self.path:
            atomic.append_line(self.path / files.FITS, fit)

    def add_trial(self, trial: Trial) -> None:
        """Add a line to `trials.jsonl`."""
        if self.path:
            atomic.append_line(self.path / files.TRIALS, trial)

    def add_evidence(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Add arrays to `evidence.npz`, replacing any of the same names."""
        if self.path:
            merged: dict[str, Any] = {**read_evidence(self.path), **arrays}
            self.save(files.EVIDENCE, lambda path: np.savez_compressed(path, **merged))

    def save(self, name: str, write: Callable[[Path], object]) -> None:
        """Have `write` make a file, atomically."""
        if self.path:
            with atomic.replacing(self.path / name, locked=True) as temporary:
                write(temporary)

    def check_data(self) -> None:
        """Refuse to keep any work if the data's file has changed since it was read."""
        self._data.check_unchanged()

    def reopen(self, settings: Settings) -> None:
        """Mark the run as unfinished, under new settings."""
        if self.path:
            with atomic.writing(self.path):
                (self.path / files.REPORT).unlink(missing_ok=True)
                (self.path / files.RESULT).unlink(missing_ok=True)
            self._write_config(settings)

    def finish(self, result: Record) -> None:
        """Mark the run finished by writing `result.json`. Delete the old report and checkpoints."""
        self.check_data()
        if self.path:
            (self.path / files.REPORT).unlink(missing_ok=True)
            self._write_json(files.RESULT, result)
            self.drop_checkpoints()

    def drop_checkpoints(self) -> None:
        """Delete every checkpoint."""
        if self.path:
            shutil.rmtree(self.path / files.CHECKPOINTS, ignore_errors=True)

    def _write_config(self, settings: Settings) -> None:
        data = self._data
        config = {
            "format_version": files.FORMAT_VERSION,
            "command": self._command,
            "settings": settings.to_dict(),
            "given": sorted(settings.given),
            "data": {
                "name": data.name,
                "shape": data.inputs.shape,
                "fingerprint": data.fingerprint,
                "arguments": data.arguments,
                "inspection": self._inspection and self._inspection.to_dict(),
                "warnings": raised_so_far(),
            },
            "versions": _versions(),
            "device": backend.describe_device(),
        }
        self._write_json(files.CONFIG, config)

    def _write_json(self, name: str, value: Any) -> None:
        if self.path:
            atomic.write_json(self.path / name, value, locked=True)

    def _read(self) -> Run | None:
        if self.path is None or not self.path.exists():
            return None
        if not self.path.is_dir():
            raise RunError(f"{self.path} is a file. Give a folder as --run_dir.")
        if not (self.path / files.CONFIG).exists():
            for name in files.WRITTEN:
                if (self.path / name).exists():
                    raise RunError(
                        f"{self.path} has a {name} but is not a run folder, and the file would be "
                        "overwritten. Give a new folder as --run_dir."
                    )
            return None
        run = load_run(self.path)
        if run.config["command"] != self._command:
            raise RunError(
                f"{self.path} holds a `{run.config['command']}` run. Give this "
                f"`{self._command}` another --run_dir."
            )
        if run.config["data"]["fingerprint"] != self._data.fingerprint:
            reader = (
                " If the file is the same, this release reads it differently from the one that "
                "began the run, which still opens but can't go on."
                if run.config["format_version"] < files.FORMAT_VERSION
                else ""
            )
            raise RunError(
                f"{self.path} holds a run on other data ({run.config['data']['name']}, as it was "
                f"then). Give the same data to resume it, or another --run_dir.{reader}"
            )
        return run

    def _compare(self, run: Run, resolved: Settings, may_change: Collection[str]) -> None:
        stored, settings = run.settings.to_dict(), resolved.to_dict()
        changes = [
            f"{name} was {stored.get(name, 'not set')} and is now {settings.get(name, 'not set')}"
            for name in sorted({*stored, *settings} - set(may_change))
            # Compare as JSON text, since Python would find a rank of 1 equal to a rank of 1.0.
            if json.dumps(stored.get(name)) != json.dumps(settings.get(name))
            and (name in stored or name not in ("parameters", "context"))
        ]
        if changes:
            raise RunError(
                f"{self.path} holds a run with other settings: {'; '.join(changes)}. Leave those "
                "out to resume it, or give another --run_dir."
            )
        then = {"device": run.config.get("device"), **run.config.get("versions", {})}
        for name, now in {"device": backend.describe_device(), **_versions()}.items():
            if then.get(name, now) != now:
                warn(f"{self.path} began with {name} {then[name]}, and now has {now}.", RunWarning)
        if own := [name for name, value in stored.items() if str(value).startswith(CUSTOM)]:
            warn(
                f"{self.path} is reused, but can't tell if the code of your {' or '.join(own)} "
                "has changed. If it has, give another run_dir.",
                RunWarning,
            )


def folder_name(command: str, data_name: str, fingerprint: str, given: str) -> str:
    """Return a name that is the same whenever the data and the JSON of the given options are."""
    stem = re.sub(r"[^\w]+", "-", Path(data_name).stem).strip("-")[:40] or "data"
    identity = f"[{json.dumps(fingerprint)}, {given}]"
    return f"{stem}-{command}-{hashlib.sha256(identity.encode()).hexdigest()[:10]}"


def set_up(
    command: str, dataset: Dataset, request: Request, run_dir: RunDir, defaults: Request
) -> tuple[Dataset, RunFolder, Settings]:
    """Find a command's folder and resolve its settings, without writing anything."""
    request |= Request(scale=dataset.scale, context=dataset.context)
    if unused := backend.unused_gpu_warning():
        warn(unused, RunWarning)
    folder = RunFolder(run_dir, command, dataset, request)
    settings = request.resolve(command, folder.settings, defaults)
    if not dataset.scale and settings.general.scale:
        dataset = load_data(dataset, scale=settings.general.scale)
    return dataset, folder, settings


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in _LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[library] = importlib.metadata.version(library)
    return versions
