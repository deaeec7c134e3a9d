"""A model in training, which can be stopped, saved and taken further with the same numbers."""

import contextlib
import json
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from keras import ops

from fondue_tf import backend
from fondue_tf.models import VAE
from fondue_tf.models.optimizers import adam
from fondue_tf.records.settings import TrainingSettings
from fondue_tf.runs.checkpoints import Checkpoints
from fondue_tf.training import signals
from fondue_tf.training.feeding import Feed
from fondue_tf.training.loop import TERMS, Loop
from fondue_tf.training.schedule import Schedule

SAVE_EVERY = 30.0  # seconds
CURVE_STEPS = 200  # steps averaged into a point of the training curve

_STEPS_PER_CALL = (100, 50, 25, 10, 5, 1)  # Each divides CURVE_STEPS. The first is for a GPU.
_BYTES_PER_CALL = 2**25  # This also bounds the time of a call.


class Observer:
    """Watches a training, between the calls of the loop.

    Attributes:
        period: No call runs past a multiple of this many steps.
    """

    period = CURVE_STEPS

    def begin(self) -> None:
        """Training starts, or goes on."""

    def before(self) -> None:
        """Some steps are about to be done."""

    def after(self, count: int, totals: np.ndarray) -> bool:
        """`count` steps were done, with these sums of the terms. Return whether to stop."""
        return False

    def end(self) -> None:
        """Training has ended."""


def make_loop(model: VAE, settings: TrainingSettings, **options: Any) -> Loop:
    """Give a model a new Adam, and return its loop. The options are those of `Loop`."""
    model.compile(adam(settings))
    model.optimizer.build(model.trainable_variables)
    return Loop(model, adam_start=settings.adam_start or 0, **options)


def steps_per_call(model: VAE, feed: Feed, batch_size: int) -> int:
    """Return how many steps to run in one call of the loop."""
    if not model.jit_compile:  # Such steps are slow, and gain nothing from being grouped.
        return 1
    most = _BYTES_PER_CALL // (feed.row_bytes * batch_size)
    return next(n for n in _STEPS_PER_CALL[not backend.gpu_names() :] if n <= most or n == 1)


class Trainer:
    """Runs the loop in stages, keeps the curve, and saves checkpoints.

    Attributes:
        diverged: Whether the loss became NaN or infinite.
        curve: Rows of step, loss, reconstruction and KL; each a mean since the row before.
        marks: Numbers that the caller wants saved with the model, by name.
        best: Weights that the caller wants saved with it.
        earlier_seconds: The time that the checkpoint which was resumed had taken.
    """

    def __init__(
        self,
        model: VAE,
        feed: Feed,
        settings: TrainingSettings,
        seed: int,
        checkpoints: Checkpoints,
        average_decay: float | None = None,
    ) -> None:
        self.model, self._feed, self._checkpoints = model, feed, checkpoints
        self.loop = make_loop(model, settings, average_decay=average_decay)
        batch_size = feed.batch_size(settings.batch_size, len(feed))
        self.schedule = Schedule(np.arange(len(feed)), batch_size, seed)
        self.diverged = False
        self.curve: list[Sequence[float]] = []
        self.marks: dict[str, float] = {}
        self.best: list[Any] = []
        self.earlier_seconds = 0.0
        self._began = self._saved_at = time.monotonic()

    @property
    def step(self) -> int:
        """The steps done, in this process and before."""
        return self.loop.step

    def resume(self, up_to: int) -> None:
        """Load the newest checkpoint that is ahead of the model, and not beyond `up_to`."""
        self._checkpoints.load(self._restore, range(self.step + 1, up_to + 1))

    def save(self) -> None:
        """Bring the model up to date, and write a checkpoint of everything that a step reads."""
        self.loop.store()
        self._saved_at = time.monotonic()
        if self._checkpoints.folder and not self.diverged:
            seconds = self.earlier_seconds + self._saved_at - self._began
            notes = {"curve": self.curve, "marks": self.marks, "seconds": seconds}
            lists = {"v": self._variables, "a": self.loop.state.average, "b": self.best}
            arrays = {
                f"{letter}{n}": ops.convert_to_numpy(value)
                for letter, values in lists.items()
                for n, value in enumerate(values)
            }
            self._checkpoints.save(self.step, {"notes": json.dumps(notes), **arrays})

    def run_to(
        self, steps: int, report: Callable[[int, str], None], observers: Sequence[Observer] = ()
    ) -> None:
        """Train until `steps` are done, the loss stops being a number, or an observer says stop.

        Ctrl-C and SIGTERM take effect once a checkpoint is saved.
        """
        for observer in observers:
            observer.begin()
        stopped = False
        while self.step < steps and not (self.diverged or stopped):
            report(self.step, "")
            # If the program's own handler returns from a signal, training goes on.
            with signals.deferred(self._checkpoints.folder is not None) as caught:
                stopped = self._train(steps, report, observers, caught)
                self.save()
        for observer in observers:
            observer.end()

    def _train(
        self, steps: int, report: Callable, observers: Sequence[Observer], caught: list[int]
    ) -> bool:
        periods = [observer.period for observer in observers]
        length = steps_per_call(self.model, self._feed, self.schedule.batch_size)
        length = 1 if 1 in periods else length
        plan = _calls(self.step, steps, length, periods)
        rows = (
            self._feed.with_hidden(
                np.resize(self.schedule.batches(*span), (length, self.schedule.batch_size))
            )
            for span in _calls(self.step, steps, length, periods)
        )
        since, sums, stopped = self.step, np.zeros(len(TERMS)), False
        with contextlib.closing(self._feed.prefetch(rows)) as fed:
            for (start, stop), (data, places) in zip(plan, fed, strict=True):
                for observer in observers:
                    observer.before()
                totals = self.loop.run(data, places, stop - start)
                sums += totals
                self.diverged = not np.isfinite(totals[0])
                stopped = any([observer.after(stop - start, totals) for observer in observers])  # noqa: C419
                is_last = self.diverged or stopped or bool(caught) or stop == steps
                loss = sums[0] / (stop - since)
                if is_last or stop - since >= CURVE_STEPS:
                    self.curve.append((stop, *(sums / (stop - since)).tolist()))
                    since, sums = stop, np.zeros(len(TERMS))
                if not is_last and time.monotonic() - self._saved_at >= SAVE_EVERY:
                    self.save()
                report(stop, f"loss {loss:.1f}")
                if is_last:
                    break
        return stopped

    @property
    def _variables(self) -> list[Any]:
        return [*self.model.variables, *self.model.optimizer.variables]

    def _restore(self, arrays: dict[str, np.ndarray]) -> None:
        def listed(letter: str) -> list[np.ndarray]:
            return [arrays[f"{letter}{n}"] for n in range(sum(k[0] == letter for k in arrays))]

        variables, values, notes = self._variables, listed("v"), json.loads(str(arrays["notes"]))
        if [value.shape for value in values] != [tuple(each.shape) for each in variables]:
            raise ValueError("it holds another model")
        for variable, value in zip(variables, values, strict=True):
            variable.assign(value)
        self.loop.state = self.loop.state._replace(
            average=[ops.convert_to_tensor(value) for value in listed("a")]
        )
        self.loop.load()
        self.curve, self.marks, self.best = notes["curve"], notes["marks"], listed("b")
        self.earlier_seconds = notes["seconds"]


def _calls(start: int, stop: int, length: int, periods: list[int]) -> Iterator[tuple[int, int]]:
    """Split some steps into calls of at most `length` that end at each multiple of a period."""
    while start < stop:
        end = min(stop, start + length, *((start // period + 1) * period for period in periods))
        yield start, end
        start = end
