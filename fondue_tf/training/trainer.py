"""A model in training, which can be stopped, saved and taken further with the same numbers."""

import collections
import contextlib
import json
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from keras import ops

from fondue_tf import backend
from fondue_tf.models import VAE, optimizers
from fondue_tf.records.settings import Settings
from fondue_tf.runs.checkpoints import Checkpoints
from fondue_tf.runs.legacy import checkpoints as legacy
from fondue_tf.training import signals
from fondue_tf.training.adam_loop import AdamLoop
from fondue_tf.training.feeding import Feed
from fondue_tf.training.loop import TERMS, Loop, State
from fondue_tf.training.measuring import Measured, measure
from fondue_tf.training.schedule import Schedule

SAVE_EVERY = 30.0  # seconds
CURVE_STEPS = 200  # steps averaged into a point of the training curve
AVERAGE_DECAY = 0.97

_STEPS_PER_CALL = (100, 50, 25, 10, 5, 1)  # Each divides CURVE_STEPS. The first is for a GPU.
_BYTES_PER_CALL = 2**25  # This also bounds the time of a call.
_RATE_RAMP = 100  # steps over which a scaled rate rises after a restart


class Observer:
    """Watches a training, between the calls of the loop.

    Attributes:
        period: No call runs past a multiple of this many steps.
    """

    period = CURVE_STEPS

    def before(self) -> None:
        """Some steps are about to be done."""

    def after(self, count: int, totals: np.ndarray) -> bool:
        """`count` steps were done, with these sums of the terms. Return whether to stop."""
        return False


class Trainer:
    """Runs the loop in stages, measures the model, keeps the curve, and saves checkpoints.

    Args:
        rows: The positions in the feed to train on. By default all.
        averages: Whether to keep a running average of the weights, which `measure` then judges.

    Attributes:
        step: The steps done, in this process and before, with any that were undone again.
        diverged: Whether the loss became NaN or infinite in the last stage.
        curve: Rows of step, loss, reconstruction and KL; each a mean since the row before.
        notes: Numbers that the caller wants saved with the model, by name.
        kept: Earlier weights that the caller wants saved with it, by name.
        earlier_seconds: The time that the checkpoint which was resumed had taken.
    """

    def __init__(
        self,
        model: VAE,
        feed: Feed,
        settings: Settings,
        seed: int,
        checkpoints: Checkpoints | None = None,
        rows: np.ndarray | None = None,
        averages: bool = False,
    ) -> None:
        self.model, self.feed, self._seed, self._checkpoints = model, feed, seed, checkpoints
        optimizers.prepare(model, settings)
        kind = AdamLoop if AdamLoop.serves(model) else Loop
        self.loop = kind(model, AVERAGE_DECAY if averages else None)
        self.loop.adam_start = settings.training.adam_start or 0  # type: ignore[attr-defined]
        self.warm_up = settings.training.warm_up or 0
        rows = np.arange(len(feed)) if rows is None else rows
        self.schedule = Schedule(
            rows, feed.batch_size(settings.training.batch_size, len(rows)), seed
        )
        self.step, self.diverged, self.observers = 0, False, list[Observer]()
        self.curve: list[Sequence[float]] = []
        self.notes: dict[str, float] = {}
        self.kept: dict[str, list[Any]] = {}
        self.earlier_seconds = 0.0
        self._began = self._saved_at = time.monotonic()

    def run(
        self,
        steps: int,
        report: Callable[[int, str], None],
        *,
        gates: np.ndarray | None = None,
        rate: float | None = None,
        hide: bool = True,
    ) -> None:
        """Train until `steps` are done, the loss stops being a number, or an observer says stop.

        Ctrl-C and SIGTERM take effect once a checkpoint is saved.

        Args:
            steps: The value of `step` at which to end.
            report: Told the step, and the loss in words.
            gates: New ones for the model, which are faded in over the first half of the steps.
            rate: What to multiply Adam's rate by.
            hide: Whether some rows have cells hidden, if the model can mask them.
        """
        start, old, stopped, self.diverged = self.step, self.model.gates.numpy(), False, False
        if gates is not None:
            self.model.gates.assign(gates)

        def values(length: int) -> dict[str, np.ndarray]:
            ahead = np.arange(1, length + 1, dtype=np.float32)
            now = {k: np.stack([v.numpy()] * length) for k, v in self.model.controls.items()}
            faded = np.minimum(2 * (self.step - start + ahead) / (steps - start), 1)
            now["gates"] = old + faded[:, None] * (now["gates"] - old)
            now["beta"] *= np.minimum((self.step + ahead) / (self.warm_up or 1), 1)
            ramp = np.minimum((self.loop.updates + ahead) / _RATE_RAMP, 1)
            return now | {"rate": np.ones(length) if rate is None else rate * ramp}

        while self.step < steps and not (self.diverged or stopped):
            report(self.step, "")
            # If the program's own handler returns from a signal, training goes on.
            with signals.deferred(self._checkpoints is not None) as caught:
                try:
                    stopped = self._train(steps, report, values, hide, caught)
                except Exception as error:
                    if not (backend.is_out_of_memory(error) and self.feed.release()):
                        raise
                self._save()

    def measure(
        self,
        rows: np.ndarray,
        feed: Feed | None = None,
        weights: list[Any] | None = None,
        gates: np.ndarray | None = None,
    ) -> Measured:
        """Measure the average weights, or others, on some rows of the feed, or of another."""
        gates = self.model.gates.numpy() if gates is None else gates
        weights = weights or self.loop.state.average
        return measure(self.loop, weights, gates, feed or self.feed, rows, self._seed)

    def use(self, weights: list[Any]) -> None:
        """Give the model some of its earlier weights, or their average, for good."""
        self.loop.state = self.loop.state._replace(weights=[*map(ops.convert_to_tensor, weights)])
        self.loop.store()

    def resume(self, up_to: int) -> None:
        """Load the newest checkpoint that is ahead of the model, and not beyond `up_to`."""
        if self._checkpoints:
            self._checkpoints.load(self.restore, range(self.step + 1, up_to + 1))

    def state(self) -> dict[str, Any]:
        """Return everything that a step reads, and what the caller keeps, as named arrays."""
        seconds = self.earlier_seconds + time.monotonic() - self._began
        notes: dict[str, Any] = {
            "step": self.step,
            "updates": self.loop.updates,
            "seconds": seconds,
        }
        notes |= {"curve": self.curve, "notes": self.notes, "kept": list(self.kept)}
        lists = self.loop.state._asdict() | {f"kept {name}": x for name, x in self.kept.items()}
        lists["controls"] = list(self.model.controls.values())
        arrays = {
            name: ops.convert_to_numpy(value)
            for group, values in lists.items()
            for name, value in zip(self._names(group), values, strict=True)
        }
        return {"notes": json.dumps(notes), **arrays}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        """Go on from what `state` returned."""
        if legacy.is_unnamed(arrays):
            return legacy.restore(self, arrays)

        def listed(group: str) -> list[Any]:
            found = {name: (arrays[name], like) for name, like in self._names(group).items()}
            if any(array.shape != tuple(like.shape) for array, like in found.values()):
                raise ValueError("it holds another model")
            return [ops.convert_to_tensor(array, like.dtype) for array, like in found.values()]

        notes, state = json.loads(str(arrays["notes"])), State(*map(listed, State._fields))
        self.kept = {name: listed(f"kept {name}") for name in notes["kept"]}
        for variable, value in zip(self.model.controls.values(), listed("controls"), strict=True):
            variable.assign(value)
        self.loop.state, self.loop.updates, self.step = state, notes["updates"], notes["step"]
        self.curve, self.notes, self.earlier_seconds = map(notes.get, ("curve", "notes", "seconds"))
        self.loop.store()

    def _names(self, group: str) -> dict[str, Any]:
        """Name the variables behind a group of arrays. A layer's own name may differ next time."""
        variables = self.loop.variables()._asdict() | {"controls": self.model.controls.values()}
        seen, named = collections.Counter[str](), {}
        for variable in variables.get(group, variables["weights"]):
            name = variable.name.rpartition("_")[2] if group == "slots" else variable.name
            seen[name] += 1
            named[f"{group}/{name}/{seen[name]}"] = variable
        return named

    def _save(self) -> None:
        self._saved_at = time.monotonic()
        if self._checkpoints and not self.diverged:
            self._checkpoints.save(self.step, self.state())

    def _train(
        self, steps: int, report: Callable, values: Callable, hide: bool, caught: list[int]
    ) -> bool:
        periods, feed = [observer.period for observer in self.observers], self.feed
        length, size = self._steps_per_call(periods), self.schedule.batch_size
        plan = _calls(self.step, steps, length, periods)
        rows = (
            np.resize(self.schedule.batches(*span), (length, size))
            for span in _calls(self.step, steps, length, periods)
        )
        since, sums, stopped = self.step, np.zeros(len(TERMS)), False
        with contextlib.closing(
            feed.prefetch(map(feed.with_hidden, rows) if hide else rows)
        ) as fed:
            for (start, stop), (data, places) in zip(plan, fed, strict=True):
                for observer in self.observers:
                    observer.before()
                totals = self.loop.run(data, places, stop - start, **values(length))
                self.step, self.diverged, sums = stop, not np.isfinite(totals[0]), sums + totals
                stopped = any([each.after(stop - start, totals) for each in self.observers])  # noqa: C419
                is_last = self.diverged or stopped or bool(caught) or stop == steps
                loss = sums[0] / (stop - since)
                if is_last or stop - since >= CURVE_STEPS:
                    self.curve.append((stop, *(sums / (stop - since)).tolist()))
                    since, sums = stop, np.zeros(len(TERMS))
                if not is_last and time.monotonic() - self._saved_at >= SAVE_EVERY:
                    self._save()
                report(stop, f"loss {loss:.1f}")
                if is_last:
                    break
        return stopped

    def _steps_per_call(self, periods: list[int]) -> int:
        if 1 in periods or not self.model.jit_compile:  # Slow steps gain nothing from a group.
            return 1
        most = _BYTES_PER_CALL // (self.feed.row_bytes * self.schedule.batch_size)
        return next(n for n in _STEPS_PER_CALL[not backend.gpu_names() :] if n <= most or n == 1)


def _calls(start: int, stop: int, length: int, periods: list[int]) -> Iterator[tuple[int, int]]:
    """Split some steps into calls of at most `length` that end at each multiple of a period."""
    while start < stop:
        end = min(stop, start + length, *((start // period + 1) * period for period in periods))
        yield start, end
        start = end
