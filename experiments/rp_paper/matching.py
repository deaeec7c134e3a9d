"""Stops our models where our `diagonal` reaches the paper's loss.

The paper doesn't say how long it trained, so its loss for `diagonal` has to stand for the length.
"""

import dataclasses
import functools
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import pandas as pd

import fondue_tf
from experiments.lab import writing
from experiments.lab.derived import Ask, DerivedJob
from experiments.lab.jobs import PaperJob
from experiments.rp_paper.models import Model, Setting
from fondue_tf import Progress
from fondue_tf.sweeps import remember

SIZE = 50  # of the `diagonal` model that is matched

_CHECKS = 50  # in a whole training, which on MNIST is one every two epochs
_FEWEST_STEPS = 10  # between checks


@functools.cache
def published_loss() -> float:
    """Return Table 2's loss for `diagonal` at the matched size."""
    table = pd.read_csv(writing.PUBLISHED / "rp_table2.csv")
    [loss] = table.published_loss[(table.covariance == "diagonal") & (table.latent_dim == SIZE)]
    return loss


@dataclass(frozen=True)
class Matching(PaperJob):
    """Trains `diagonal` until its test loss is at most `target`, or the scale's steps run out."""

    target: float

    kept_in = "rp_matching"

    @property
    def name(self) -> str:
        return f"{self.source.key}-rp_conv-diagonal-size{SIZE}-until{self.target:g}"

    @property
    def checks(self) -> list[int]:
        """The steps at which the test loss is measured."""
        most = self.scale.rp_steps_for(self.source.name)
        interval = max(most // _CHECKS, _FEWEST_STEPS)
        return [*range(interval, most, interval), most]

    def model(self, steps: int) -> Model:
        """Make the job of the same model, stopped after so many steps."""
        return Model(self.source, self.scale, SIZE, "diagonal", None, "plain", stopped_at=steps)

    def settings(self) -> dict[str, Any]:
        own = {"target": self.target, "checked_every": self.checks[0]}
        return self.model(self.checks[-1]).training.settings() | own

    def run(self, runs: Path, progress: Progress) -> dict[str, Any]:
        runs.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(runs / f"{self.folder_name}.lock"):  # Every worker asks for it.
            return super().run(runs, progress)

    def measure(self, folder: Path, progress: Progress) -> dict[str, Any]:
        losses = {}
        for steps in self.checks:
            train = functools.partial(self._loss, steps, folder / "model", progress)
            losses[steps] = remember(folder / f"loss-{steps}.json", train)
            progress.note(f"After {steps:,} steps, diagonal's test loss is {losses[steps]:.2f}.")
            if losses[steps] <= self.target:
                break
        # The table's own `diagonal` of this size is then trained already.
        twin = folder.parent / self.model(steps).folder_name
        shutil.copytree(folder / "model", twin, dirs_exist_ok=True)
        return {
            "train_steps": steps,
            "loss": losses[steps],
            "is_reached": losses[steps] <= self.target,
            "steps_and_losses": ", ".join(f"{n}: {loss:.2f}" for n, loss in losses.items()),
        }

    def _loss(self, steps: int, folder: Path, progress: Progress) -> float:
        model = self.model(steps).training.run(self.source.data, folder, progress).model
        return fondue_tf.evaluate(model, self.source.test, repeats=1, importance_samples=0).loss


@dataclass(frozen=True)
class Matched(Setting, DerivedJob):
    """A cell of Table 2, trained for the steps that `Matching` finds."""

    @property
    def name(self) -> str:
        return f"{super().name}-matched"

    @property
    def matching(self) -> Matching:
        return Matching(self.source, self.scale, published_loss(), command=self.command)

    def model(self, steps: int) -> Model:
        """Make the job of its model."""
        cell = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return Model(**cell, stopped_at=steps)

    def settings(self) -> dict[str, Any]:
        return self.model(self.matching.checks[-1]).settings() | {"target": self.matching.target}

    def work_out(self, ask: Ask, progress: Progress) -> dict[str, Any]:
        matching = ask(self.matching)
        found = ask(self.model(int(matching["train_steps"])))
        return found | {"is_reached": matching["is_reached"]}
