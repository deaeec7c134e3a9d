"""How long work reports on itself, since the library prints nothing."""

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
