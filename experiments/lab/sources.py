"""Loads the data of an experiment: a dataset by name, or local files in its place."""

import dataclasses
import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from absl import logging

from experiments.lab import solids
from experiments.lab.scales import EMBEDDED, STAND_IN
from fondue_tf import Dataset, FondueError, LogProgress, load_data

# Few pixels make a step quick. Shrunk instead of cropped, sprites take thrice the steps to learn.
_MIDDLE = np.s_[:, 8:24, 8:24]
_DSPRITES = 737_280


@dataclass(frozen=True)
class Source:
    """Names a dataset. It is small enough to send to a worker, which loads the data there.

    Attributes:
        files: What stands in for the named dataset. Several `.npz` files are joined by their
            `index` arrays, and dimensions are then estimated on the first alone.
    """

    name: str
    files: tuple[str, ...] = ()
    data_dir: str | None = None

    @property
    def data(self) -> Dataset:
        return _load(self)

    @property
    def typical(self) -> Dataset:
        """The rows on which to estimate dimensions."""
        return dataclasses.replace(self, files=self.files[:1]).data

    @property
    def test(self) -> Dataset:
        """The test split. The embedded set only checks the code, and is its own."""
        test = self.data if self.name == EMBEDDED else self.data.test
        if test is None:
            raise FondueError(f"{self.describe()} has no test split. Give an .npz with x_test.")
        return test

    @property
    def key(self) -> str:
        """Names its run folders, so that a subset's are never taken for the whole set's."""
        return f"{self.name}_{self.data.fingerprint[:6]}" if self.files else self.name

    @property
    def identity(self) -> str:
        """Stands for the images among a job's settings, and changes whenever they do."""
        if self.name == STAND_IN and not self.files:
            return solids.identity()
        whole = f"{self.name}_{self.data.fingerprint[:6]}"
        return f"{whole}_{self.typical.fingerprint[:6]}" if len(self.files) > 1 else whole

    def classes(self) -> np.ndarray | None:
        """Return what the typical rows' downstream task predicts, or None if they lack it."""
        labels = self.typical.labels
        if self.name == "dsprites" and labels is None and len(self.typical) == _DSPRITES:
            return np.arange(_DSPRITES) * 3 // _DSPRITES  # The whole set is in order of shape.
        if labels is None or labels.ndim == 1 or self.name not in ("dsprites", EMBEDDED):
            return labels
        # These have all their factors. The embedded set's are continuous: tell left from right.
        return labels[:, 0] > np.median(labels[:, 0]) if self.name == EMBEDDED else labels[:, 0]

    def describe(self) -> str:
        """Describe the data for a caption."""
        rows = f"{len(self.data):,} images" + ", a stand-in for Symsol" * (self.name == STAND_IN)
        names = " + ".join(Path(file).name for file in self.files)
        return f"{self.name} ({rows}, from {names})" if self.files else f"{self.name} ({rows})"


@functools.lru_cache(maxsize=4)
def _load(source: Source) -> Dataset:
    if source.name == EMBEDDED and not source.files:
        whole = load_data(EMBEDDED)
        middle = np.ascontiguousarray(whole.inputs[_MIDDLE])
        return dataclasses.replace(whole, inputs=middle, notes=("cropped",), arguments=())
    if source.name == STAND_IN and not source.files:
        return load_data(solids.prepared(Path(source.data_dir or ".")))
    progress = LogProgress(logging.info)  # A first download and its decoding can take an hour.
    parts = [
        load_data(each, data_dir=source.data_dir, progress=progress)
        for each in source.files or [source.name]
    ]
    if len(parts) == 1:
        return parts[0]
    try:
        index = np.concatenate([np.load(file)["index"] for file in source.files])
    except (KeyError, IndexError, ValueError, OSError) as error:
        raise FondueError(
            f"Several files of {source.name} are joined by an array `index` in each .npz "
            f"({error}). Add it, or give one file."
        ) from error
    ids, first = np.unique(index, return_index=True)
    labels = [part.labels for part in parts if part.labels is not None]
    return Dataset(
        np.concatenate([part.inputs for part in parts])[first],
        np.concatenate(labels)[first] if len(labels) == len(parts) else None,
        ids,
        source.name,
    )
