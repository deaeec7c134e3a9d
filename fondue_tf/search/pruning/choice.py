"""Chooses a size from the held-out loss of every row at every size."""

from typing import NamedTuple

import numpy as np

from fondue_tf.datasets.splitting import standard_error
from fondue_tf.records.searches import SizeLoss

LEAST_TOLERANCE = 0.1  # nats
MAJOR_SHARE = 0.9

_OF_GAIN = 0.005  # Training leaves differences in proportion to all that there is to learn.
_ERRORS = 2


def tolerance(gain: float) -> float:
    """Return how far above the best a loss may be, and still count as being as good."""
    return max(LEAST_TOLERANCE, _OF_GAIN * gain)


class Choice(NamedTuple):
    """The sizes that a curve of losses points to.

    Attributes:
        answer: The smallest size that is as good as the best.
        low: The smallest size that may be as good, given the standard errors.
        high: The smallest size that surely is.
        major: The smallest size that makes most of the gain over no latent.
        is_major_sharp: Whether the standard errors leave no doubt of that.
    """

    answer: int
    low: int
    high: int
    major: int
    is_major_sharp: bool
    curve: tuple[SizeLoss, ...]


def choose(losses: np.ndarray, units: np.ndarray | None = None) -> Choice:
    """Choose from an array of (sizes from 0, rows), where only `units` of rows are independent.

    >>> choose(np.array([[9.0], [6.0], [5.2], [5.0], [5.02]]).repeat(50, axis=1))[:4]
    (3, 3, 3, 2)
    """
    means = losses.mean(axis=1)
    differences = losses - losses[means.argmin()]
    excess = differences.mean(axis=1)
    errors = standard_error(differences, np.arange(losses.shape[1]) if units is None else units)
    allowed, doubt = tolerance(excess[0]), _ERRORS * errors
    answer = int(np.argmax(excess <= np.maximum(allowed, doubt)))
    low = int(np.argmax(excess - doubt <= allowed))
    high = max(int(np.argmax(excess + doubt <= 2 * allowed)), answer)
    left = excess - (1 - MAJOR_SHARE) * excess[0]
    # A size that is within a standard error of the line hasn't shown that it makes the share.
    major, *bounds = (min(int(np.argmax(left + x <= 0)), answer) for x in (errors, -doubt, doubt))
    rows = zip(means.tolist(), errors.tolist(), strict=True)
    curve = [SizeLoss(size, *row) for size, row in enumerate(rows)]
    return Choice(answer, low, high, major, bounds[0] == bounds[1], tuple(reversed(curve)))
