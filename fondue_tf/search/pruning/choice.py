"""Chooses a size from the held-out loss of every row at every size."""

from collections.abc import Container
from typing import NamedTuple

import numpy as np

from fondue_tf.datasets.splitting import standard_error
from fondue_tf.records.searches import SizeLoss
from fondue_tf.search.pruning import rules


def tolerance(gain: float) -> float:
    """Return how far above the best a loss may be, and still count as being as good."""
    return max(rules.OF_GAIN * gain, min(rules.OF_SMALL_GAIN * gain, rules.SMALL), rules.LEAST_FALL)


class Choice(NamedTuple):
    """The sizes that a curve of losses points to.

    Attributes:
        answer: The smallest size that is as good as the best.
        low: The smallest size that may be as good, given the standard errors.
        high: The smallest size that is not measurably worse.
        major: The smallest size that makes most of the gain over no latent.
        sure: The smallest size that is nearly as good, even if its rows were lucky.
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
    """Choose from an array of (sizes from 0, rows), where only `units` of rows are independent.

    >>> choose(np.array([[9.0], [6.0], [5.2], [5.0], [5.02]]).repeat(50, axis=1))[:4]
    (3, 3, 3, 2)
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
    high = first(excess <= np.maximum(doubt, rules.LEAST_FALL)) if answer else 0
    # A size that is within a standard error of the line hasn't shown that it makes the share.
    major = min(first(excess + errors <= (1 - rules.MAJOR_SHARE) * excess[0]), answer)
    is_sure = excess + doubt <= 2 * allowed
    sure, is_sharp = first(is_sure), bool(low == answer and is_sure[answer])
    rows = enumerate(zip(means.tolist(), errors.tolist(), strict=True))
    curve = [SizeLoss(size, *row, trained is None or size in trained) for size, row in rows]
    return Choice(answer, low, high, major, sure, is_sharp, tuple(reversed(curve)))
