"""Chooses a size from the held-out loss of every row at every size."""

from collections.abc import Container, Sequence
from typing import NamedTuple

import numpy as np

from fondue_tf.datasets.splitting import standard_error
from fondue_tf.records.searches import SizeLoss
from fondue_tf.search.pruning import rules


def tolerance(gain: float) -> float:
    """Return how far above the best a loss may be, and still count as being as good."""
    return max(rules.OF_GAIN * gain, min(rules.OF_SMALL_GAIN * gain, rules.SMALL), rules.LEAST_FALL)


def interpolated(sizes: Sequence[int], losses: np.ndarray) -> np.ndarray:
    """Interpolate the rows' losses linearly between ascending `sizes`, as (sizes from 0, rows)."""
    shares = [np.interp(range(sizes[-1] + 1), sizes, unit) for unit in np.eye(len(sizes))]
    return np.transpose(shares) @ losses


class Choice(NamedTuple):
    """The sizes that a curve of losses points to.

    Attributes:
        answer: The smallest size that is as good as the best.
        low: The smallest size that may be as good, given the standard errors.
        high: The smallest size that is within a standard error of the best.
        major: The smallest size that makes most of the gain over no latent, or the answer if the
            loss falls steeply right up to it.
        sure: The smallest size that is within twice the tolerance of the best, even after its
            standard errors are added.
        is_sharp: Whether the standard errors are too small to have moved the answer.
    """

    answer: int
    low: int
    high: int
    major: int
    sure: int
    is_sharp: bool
    curve: tuple[SizeLoss, ...]


def choose(
    losses: np.ndarray, units: np.ndarray | None = None, trained: Container[int] | None = None
) -> Choice:
    """Choose a size from held-out losses of shape (sizes from 0, rows).

    `units` gives each row's group or stretch of time, within which rows aren't independent.
    `trained` holds the sizes whose losses were measured and not interpolated.

    >>> choose(np.array([[9.0], [6.0], [5.2], [5.0], [5.02]]).repeat(50, axis=1))[:4]
    (3, 3, 3, 3)
    """
    means = losses.mean(axis=1)
    differences = losses - losses[means.argmin()]
    excess = differences.mean(axis=1)
    errors = standard_error(differences, np.arange(losses.shape[1]) if units is None else units)
    allowed, doubt = np.full(len(means), tolerance(excess[0])), rules.ERRORS * errors
    allowed[0] = max(allowed[0], rules.SMALL)

    def first(is_good: np.ndarray) -> int:
        return int(np.argmax(is_good))

    answer, low = first(excess <= np.maximum(allowed, doubt)), first(excess - doubt <= allowed)
    # With few rows a real factor seldom gains two standard errors, so the top of the range counts
    # any factor that gains one.
    least = rules.LEAST_FALL if answer else allowed
    high = first(excess <= np.maximum(errors, least))
    # The major size must make its share of the gain with a standard error to spare.
    major = min(first(excess + errors <= (1 - rules.MAJOR_SHARE) * excess[0]), answer)
    if answer and excess[answer - 1] - doubt[answer - 1] > rules.CLIFF * allowed[answer]:
        major = answer
    is_sure = excess + doubt <= 2 * allowed
    sure, is_sharp = first(is_sure), bool(low == answer and is_sure[answer])
    rows = enumerate(zip(means.tolist(), errors.tolist(), strict=True))
    curve = [SizeLoss(size, *row, trained is None or size in trained) for size, row in rows]
    return Choice(answer, low, high, major, sure, is_sharp, tuple(reversed(curve)))
