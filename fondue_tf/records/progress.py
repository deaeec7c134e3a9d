"""How long work reports on itself, since the library prints nothing."""

import datetime
import time
from collections.abc import Callable

from fondue_tf.records.searches import Check, Trial


class Progress:
    """Receives the news of a run, and ignores it. Subclass it to show some."""

    def note(self, message: str) -> None:
        """Something was read, decided or reused."""

    def advance(self, task: str, done: int, total: int, detail: str = "") -> None:
        """`done` of the `total` steps of a task are over. A task starts with a call of its own."""

    def trial(self, trial: Trial) -> None:
        """A search finished with one latent size."""

    def check(self, check: Check) -> None:
        """A search that trains until its answer settles has an answer for now."""


class Pace:
    """Estimates the time left, from the work done since it was made."""

    def __init__(self, done: int = 0) -> None:
        self._since, self._start = time.monotonic(), done

    def time_left(self, done: int, total: int) -> str:
        """Return words such as `0:02:50 left`, or nothing if there is no pace or no work left."""
        if not self._start < done < total:
            return ""
        seconds = (total - done) * (time.monotonic() - self._since) / (done - self._start)
        return f"{datetime.timedelta(seconds=round(seconds))} left"


class LogProgress(Progress):
    """Writes each note, and now and then a line on the task in hand with the time left.

    Args:
        write: Takes one line, as `print` or a logger's `info` does.
        every: The seconds between lines on a task.
    """

    def __init__(self, write: Callable[[str], object], every: float = 15.0) -> None:
        self._write, self._every, self._written = write, every, 0.0
        self._task: tuple[str, int] | None = None
        self._pace: Pace | None = None
        self._done = 0

    def note(self, message: str) -> None:
        self._write(message)

    def advance(self, task: str, done: int, total: int, detail: str = "") -> None:
        before, self._done = self._done, done
        if (task, total) != self._task or done < before:  # Two tasks in a row may share a name.
            self._task, self._pace, self._written = (task, total), None, time.monotonic()
            self._begin(task, done, total)
            return
        # The pace is taken from the first report on, since the wait before it is compilation.
        self._pace = self._pace or Pace(done)
        self._show(task, done, total, detail, self._pace.time_left(done, total))

    def _begin(self, task: str, done: int, total: int) -> None:
        """Show that a task has started. A log has nothing to say yet."""

    def _show(self, task: str, done: int, total: int, detail: str, left: str) -> None:
        if left and time.monotonic() - self._written >= self._every:
            self._written = time.monotonic()
            self.note(", ".join(filter(None, (f"{task}: {done:,}/{total:,}", detail, left))))
