"""Progress on stderr: bars on a terminal, and a line now and then in a log."""

from rich import progress as bars
from rich.console import Console

from fondue_tf.prose.sentences import plain
from fondue_tf.records import Check, Trial
from fondue_tf.records.progress import LogProgress


def console(*, stderr: bool = False) -> Console:
    """A console on which a user's text, such as `temp [degC]`, stays text."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


class TerminalProgress(LogProgress):
    """Shows the news of a run."""

    def __init__(self) -> None:
        self._console = console(stderr=True)
        self._bars: bars.Progress | None = None
        super().__init__(lambda message: self._console.print(plain(message)))

    def trial(self, trial: Trial) -> None:
        self.close()
        if trial.model_dim:  # These take no time, and the table lists them.
            return
        verdict = "passes" if trial.passed else "is too large"
        outcome = "diverged" if trial.gap is None else f"{verdict}: gap {trial.gap:.2f}"
        self.note(f"Size {trial.latent_dim} {outcome} ({trial.seconds:.0f} s)")

    def check(self, check: Check) -> None:
        self.close()
        answer = "none" if check.latent_dim is None else check.latent_dim
        self.note(f"After {check.train_steps:,} steps the answer is {answer}.")

    def close(self) -> None:
        """Take the bar off the screen."""
        self._stop_bar()
        self._task = None

    def _stop_bar(self) -> None:
        if self._bars:
            self._bars.stop()
        self._bars = None

    def _show(self, task: str, done: int, total: int, detail: str, left: str) -> None:
        if self._bars:
            text = ", ".join(filter(None, (detail, left)))
            self._bars.update(self._bars.task_ids[0], completed=done, detail=text)
        else:
            super()._show(task, done, total, detail, left)

    def _begin(self, task: str, done: int, total: int) -> None:
        self._stop_bar()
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
