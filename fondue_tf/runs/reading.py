"""Reading a run folder, finished or not."""

import json
import os
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fondue_tf.errors import RunError
from fondue_tf.records import SearchResult, TrainResult, Trial, files

_RESULTS: dict[str, type[SearchResult | TrainResult]] = {
    "search": SearchResult,
    "train": TrainResult,
}


@dataclass(frozen=True)
class Run:
    """A run folder.

    Attributes:
        config: `config.json`: the format version, command, settings, data, versions and device.
        result: What the command returned, or None if it hasn't finished.
        trials: The finished trials of a search.
    """

    path: Path
    config: dict[str, Any]
    result: SearchResult | TrainResult | None
    trials: tuple[Trial, ...]

    def evidence(self) -> dict[str, np.ndarray]:
        """The arrays of `evidence.npz`."""
        return read_evidence(self.path)


def load_run(path: str | os.PathLike) -> Run:
    """Open a run folder. This imports no Keras, takes no lock and writes nothing."""
    folder = Path(path)
    if not (folder / files.CONFIG).is_file():
        raise RunError(
            f"{folder} is not a run folder: it has no {files.CONFIG}. Give the folder that "
            "`fondue search` or `fondue train` printed."
        )
    config = _parse(folder / files.CONFIG)
    version = config.get("format_version")
    if not isinstance(version, int) or not {"command", "settings", "data"} <= set(config):
        raise RunError(f"{folder / files.CONFIG} was not written by fondue. Use another folder.")
    if version > files.FORMAT_VERSION or config["command"] not in _RESULTS:
        raise RunError(
            f"{folder} was written by a later release (format {version}; this one reads up to "
            f"{files.FORMAT_VERSION}). Upgrade fondue_tf."
        )
    result, log = folder / files.RESULT, folder / files.TRIALS
    # What follows the last newline was cut short by a crash.
    lines = log.read_bytes().split(b"\n")[:-1] if log.exists() else []
    try:
        trials = tuple(Trial.from_dict(_parse(log, line)) for line in lines)
        kind = _RESULTS[config["command"]]
        return Run(
            folder, config, kind.from_dict(_parse(result)) if result.exists() else None, trials
        )
    except TypeError as error:
        raise _damaged(folder, error) from error


def read_evidence(folder: Path) -> dict[str, np.ndarray]:
    """The arrays that a folder holds so far."""
    path = folder / files.EVIDENCE
    if not path.exists():
        return {}
    try:
        with np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise _damaged(path, error) from error


def _parse(path: Path, line: bytes | None = None) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes() if line is None else line))
    except (ValueError, TypeError) as error:
        raise _damaged(path, error) from error


def _damaged(path: Path, error: Exception) -> RunError:
    return RunError(f"{path} is damaged ({error}). Restore it, or run again in another folder.")
