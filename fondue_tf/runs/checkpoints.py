"""The state of a model in training, saved so that a killed run loses little."""

import contextlib
import json
import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fondue_tf.errors import RunWarning, warn
from fondue_tf.records import files
from fondue_tf.runs import atomic

_KEPT = 2  # so that one is left if the newest is damaged
DAMAGE = (ValueError, KeyError, EOFError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error)


class Checkpoints:
    """One model's files, `checkpoints/NAME-STEP.npz`."""

    def __init__(self, run_dir: Path, name: str, check: Callable[[], None]) -> None:
        """`check` is called before each save, and raises if the state can't be trusted."""
        self.folder = run_dir / files.CHECKPOINTS
        self._name, self._check = name, check

    def save(self, step: int, arrays: Mapping[str, Any]) -> None:
        """Add a checkpoint, and only then drop the oldest."""
        self._check()
        with atomic.replacing(self.folder / f"{self._name}-{step}.npz", locked=True) as temporary:
            np.savez(temporary, **arrays)
        for path in [path for saved, path in self._newest_first() if saved <= step][_KEPT:]:
            path.unlink()

    def load(self, restore: Callable[[dict[str, np.ndarray]], None], steps: range) -> None:
        """Pass `restore` the newest sound checkpoint among these steps, if there is one."""
        for step, path in self._newest_first():
            if step not in steps:
                continue
            try:
                with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
                    return restore(dict(arrays))
            except DAMAGE as error:
                warn(f"{path} is damaged ({error}), so its steps are done again.", RunWarning)

    def _newest_first(self) -> list[tuple[int, Path]]:
        paths = self.folder.glob(f"{self._name}-*.npz")
        named = ((path.stem.rpartition("-")[2], path) for path in paths)
        return sorted(((int(step), path) for step, path in named if step.isdecimal()), reverse=True)


def newest_notes(run_dir: Path) -> dict[str, Any]:
    """For each model, what was noted beside its weights. A running job may be replacing them."""
    found = {}
    for path in sorted((run_dir / files.CHECKPOINTS).glob("[!.]*.npz"), key=_by_step):
        with contextlib.suppress(*DAMAGE), np.load(path, allow_pickle=False) as arrays:
            found[path.stem.rpartition("-")[0]] = json.loads(str(arrays["notes"]))
    return found


def _by_step(path: Path) -> tuple[int, str]:
    return len(path.name), path.name
