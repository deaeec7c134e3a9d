"""Progress on stderr: bars on a terminal, and a line now and then in a log."""

import datetime
import time

from rich import progress as bars
from rich.console import Console

from fondue_tf.records import Check, Trial
from fondue_tf.records.progress import Progress
from fondue_tf.records.sentences import plain

_LOG_EVERY = 15.0  # seconds


def console(*, stderr: bool = False) -> Console:
    """A console on which a user's text, such as `temp [degC]`, stays text."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


class TerminalProgress(Progress):
    """Shows a run's news."""

    def __init__(self) -> None:
        self._console = console(stderr=True)
        self._bars: bars.Progress | None = None
        self._task: tuple[str, int] | None = None
        self._first: tuple[float, int] | None = None
        self._logged = 0.0

    def note(self, message: str) -> None:
        self._console.print(plain(message))

    def trial(self, trial: Trial) -> None:
        self.close()
        if trial.model_dim:  # These take no time, and the table lists them.
            return
        verdict = "passes" if trial.passed else "is too large"
        outcome = "diverged" if trial.gap is None else f"{verdict}: gap {trial.gap:.2f}"
        self.note(f"Size {trial.latent_dim} {outcome} ({trial.seconds:.0f} s)")

    def check(self, check: Check) -> None:
        self.close()
        self.note(f"After {check.train_steps:,} steps the answer is {check.latent_dim or 'none'}.")

    def advance(self, task: str, done: int, total: int, detail: str = "") -> None:
        if (task, total) != self._task:
            self._begin(task, done, total)
            return
        now = time.monotonic()
        # The pace is taken from the first report on, since the wait before it is compilation.
        self._first = since, start = self._first or (now, done)
        if done > start:
            left = datetime.timedelta(
                seconds=round((total - done) * (now - since) / (done - start))
            )
            detail = f"{detail}, {left} left" if detail else f"{left} left"
        if self._bars:
            self._bars.update(self._bars.task_ids[0], completed=done, detail=detail)
        elif now - self._logged >= _LOG_EVERY and start < done < total:
            self._logged = now
            self.note(f"{task}: {done:,}/{total:,}, {detail}")

    def close(self) -> None:
        """Take the bar off the screen."""
        if self._bars:
            self._bars.stop()
        self._bars = self._task = self._first = None

    def _begin(self, task: str, done: int, total: int) -> None:
        self.close()
        self._task, self._logged = (task, total), time.monotonic()
        if self._console.is_terminal:
            self._bars = bars.Progress(
                bars.TextColumn("{task.description}", markup=False),
                bars.BarColumn(),
                bars.MofNCompleteColumn(),
                bars.TextColumn("{task.fields[detail]}", markup=False),
                console=self._console,
                transient=True,
                refresh_per_second=4,
                redirect_stdout=False,
            )
            self._bars.add_task(plain(task), total=total, completed=done, detail="")
            self._bars.start()
