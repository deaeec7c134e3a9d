"""How long to train: the paper's rule of lengthening until the answer is stable, automated."""

from collections.abc import Callable
from typing import NamedTuple

from fondue_tf.records import Check
from fondue_tf.records.progress import Progress
from fondue_tf.search.outcome import Outcome

FIRST_STEPS = 1_000

_SLOWED = 0.15  # of the gain, in the last doubling
_LEVEL = 0.03  # Likewise. An answer that still moves by one is then only noise.
_CLOSE = 0.1  # of the answer
_OVERFIT = 0.03  # of the held-out gain, lost
_HOPELESS = 2.0  # steps × learning rate, with no latent in use


class Spent(NamedTuple):
    """The finding to report, every answer on the way, and why training ended."""

    found: Outcome
    checks: tuple[Check, ...]
    stopped: str


def fixed(run: Callable[[int], Outcome], steps: int) -> Spent:
    """Run a method once."""
    found = run(steps)
    return Spent(found, (_check(found, steps),), "given")


def until_settled(
    run: Callable[[int], Outcome], max_steps: int, learning_rate: float, progress: Progress
) -> Spent:
    """Run a method again and again, on the same models trained twice as long."""
    steps, before = max(min(FIRST_STEPS, max_steps // 2), 1), None
    checks: tuple[Check, ...] = ()
    while True:
        found = run(steps)
        checks = (*checks, _check(found, steps))
        progress.check(checks[-1])
        is_empty = not (found.fit and found.fit.informative_dim)
        if found.diverged or (is_empty and steps * learning_rate >= _HOPELESS):
            return Spent(found, checks, "failed")
        if before and _overfits(before, found):
            return Spent(before, checks, "overfitting")
        if before and _agree(before, found):
            return Spent(found, checks, "settled")
        if steps == max_steps:
            return Spent(found, checks, "max_steps")
        # A last stage much shorter than a doubling would agree with the one before for nothing.
        before, steps = found, 2 * steps if 3 * steps <= max_steps else max_steps


def _check(found: Outcome, steps: int) -> Check:
    fit = found.fit
    return Check(steps, found.answer, *((fit.informative_dim, fit.loss) if fit else (None, None)))


def _agree(before: Outcome, now: Outcome) -> bool:
    if not now.fit or not now.fit.informative_dim or now.fit.late_share > _SLOWED:
        return False
    allowed = max(_CLOSE * (now.answer or 0), 1 if now.fit.late_share <= _LEVEL else 0)
    return abs((now.answer or 0) - (before.answer or 0)) <= allowed


def _overfits(before: Outcome, now: Outcome) -> bool:
    """Whether the longer training only learned the rows by heart."""
    then, gain = (found.fit and found.fit.held_out_gain for found in (before, now))
    return bool(then and gain and then > 0 and gain < (1 - _OVERFIT) * then)
