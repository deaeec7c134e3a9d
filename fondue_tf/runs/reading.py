"""Reading a run folder, finished or not."""

import json
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fondue_tf.errors import RunError, RunWarning, warn
from fondue_tf.records import Fit, SearchResult, TrainResult, Trial, files
from fondue_tf.records.settings import GROUP_OF, Settings
from fondue_tf.runs import checkpoints
from fondue_tf.runs.legacy import folders as legacy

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
        trials: The finished trials of a search, at every length of training.
        fits: Its models, at each step where they were measured.
    """

    path: Path
    config: dict[str, Any]
    result: SearchResult | TrainResult | None
    trials: tuple[Trial, ...]
    fits: tuple[Fit, ...] = ()

    @property
    def settings(self) -> Settings:
        """The settings of `config`, typed."""
        stored = {k: v for k, v in self.config["settings"].items() if k in GROUP_OF}
        given = frozenset(self.config["given"])
        return Settings(self.config["command"], given=given).replace(**stored)

    def evidence(self) -> dict[str, np.ndarray]:
        """The arrays of `evidence.npz`."""
        return read_evidence(self.path)

    def curves(self) -> dict[int, np.ndarray]:
        """By latent size, rows of step, loss, reconstruction and KL; from checkpoints too."""
        found = {name: rows for name, rows in self.evidence().items() if name.startswith("curve")}
        for name, notes in checkpoints.newest_notes(self.path).items():
            key = "curve" + "".join(name.partition("_")[1:])
            found[key] = max(found.get(key, np.empty(0)), np.array(notes["curve"]), key=len)
        own = self.settings.model.latent_dim
        return {int(name.partition("_")[2] or own): rows for name, rows in found.items()}


def load_run(path: str | os.PathLike) -> Run:
    """Open a run folder. This imports no Keras, takes no lock and writes nothing."""
    folder = Path(path)
    if not (folder / files.CONFIG).is_file():
        raise RunError(
            f"{folder} is not a run folder: it has no {files.CONFIG}. Give the folder that "
            "`fondue search` or `fondue train` printed."
        )
    config = parse(folder / files.CONFIG)
    check_version(folder / files.CONFIG, config, ("command", "settings", "data"), _RESULTS)
    result, kind = folder / files.RESULT, _RESULTS[config["command"]]
    try:
        trials = tuple(map(Trial.from_dict, _lines(folder / files.TRIALS)))
        # A trial with a model of its own describes it, where the folder has no other record.
        own = (Fit.from_dict(trial.to_dict()) for trial in trials if not trial.model_dim)
        fits = (*own, *map(Fit.from_dict, _lines(folder / files.FITS)))
        return Run(
            folder,
            legacy.upgrade(config),
            kind.from_dict(parse(result)) if result.exists() else None,
            trials,
            tuple({(fit.latent_dim, fit.train_steps): fit for fit in fits}.values()),
        )
    except TypeError as error:
        raise _damaged(folder, error) from error


def check_version(
    path: Path, values: dict[str, Any], keys: Collection[str], commands: Collection[str]
) -> None:
    """Refuse a file that isn't ours, or that a later release wrote."""
    version = values.get("format_version")
    if not isinstance(version, int) or not set(keys) <= set(values):
        raise RunError(f"{path} was not written by fondue. Use another folder.")
    if version > files.FORMAT_VERSION or values["command"] not in commands:
        raise RunError(
            f"{path.parent} was written by a later release (format {version}; this one reads up "
            f"to {files.FORMAT_VERSION}). Upgrade fondue_tf."
        )


def read_evidence(folder: Path) -> dict[str, np.ndarray]:
    """Return the arrays that a folder holds so far. Only charts need them, so they may be lost."""
    path = folder / files.EVIDENCE
    if not path.exists():
        return {}
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            return dict(arrays)
    except checkpoints.DAMAGE as error:
        warn(f"{path} is damaged ({error}), so the report lacks some charts.", RunWarning)
        return {}


def _lines(path: Path) -> list[dict[str, Any]]:
    # What follows the last newline was cut short by a crash.
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    return [parse(path, line) for line in lines]


def parse(path: Path, line: bytes | None = None) -> dict[str, Any]:
    """The JSON object in a file, or in one of its lines."""
    try:
        return dict(json.loads(path.read_bytes() if line is None else line))
    except (ValueError, TypeError) as error:
        raise _damaged(path, error) from error


def _damaged(path: Path, error: Exception) -> RunError:
    return RunError(f"{path} is damaged ({error}). Restore it, or run again in another folder.")
