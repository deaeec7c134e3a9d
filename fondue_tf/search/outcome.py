"""What a method found at one length of training, before any verdict."""

from typing import NamedTuple

from fondue_tf.records import Fit, Trial


class Outcome(NamedTuple):
    """A method's finding.

    Attributes:
        answer: The size it arrived at, or None.
        trials: Each size examined, in order. The last has no gap if its model diverged.
        at_limit: Whether the answer may lie beyond the sizes that were allowed.
        fit: The model behind the answer, unless the models are the user's own.
    """

    answer: int | None
    trials: tuple[Trial, ...]
    at_limit: bool = False
    fit: Fit | None = None

    @property
    def diverged(self) -> bool:
        return self.trials[-1].gap is None
