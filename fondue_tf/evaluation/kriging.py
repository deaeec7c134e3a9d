"""Predicts the gaps of one column from the measured cells near them in their group.

This is universal kriging from the nearest neighbours. A cell is modelled as a regression on some
predictors, plus its group's offset, a process in time and noise. The kernel's parameters are chosen
by predicting measured cells, each from neighbours as far away as those of a real gap.
"""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from fondue_tf.data.blocks import chunks
from fondue_tf.datasets.timeline import Timeline

_SIDE = 3  # Neighbours used on each side. The group's other cells enter through their mean.
# The most measured cells on which to fit: plenty for four kernel parameters and a dozen weights.
_MOST_TRIED = 1_500
_FEWEST_TRIED = 8  # Fewer can't show whether neighbours help.
_SWEEPS = 2
_CHOICES: dict[str, tuple[Any, ...]] = {
    "noise": (0.0001, 0.003, 0.03, 0.2, 1.0, 5.0, 50.0),
    "length": (1.0, 3.0, 10.0, 40.0),
    "is_smooth": (False, True),
    "offset": (0.0, 0.5, 10.0),
}
# The ridge penalties to try, in units of rows. The last in effect removes the predictors.
_RIDGES = np.array([0.1, 3.0, 30.0, 300.0, 1e5])
# Generalised cross-validation counts each degree of freedom this many times, or it would overfit
# small samples.
_PARSIMONY = 1.4


@dataclass(frozen=True)
class Kernel:
    """How alike two cells of one group are. The process in time has a variance of 1.

    Attributes:
        noise: The variance of each cell's independent noise.
        length: The correlation length of the process, in steps.
        is_smooth: Whether the process is Matérn 3/2, rather than autoregressive.
        offset: The variance of what the whole group shares.
    """

    noise: float = 0.03
    length: float = 10.0
    is_smooth: bool = False
    offset: float = 0.5

    def between(self, distances: np.ndarray) -> np.ndarray:
        """Return the covariance of different cells at some distances in time."""
        lengths = np.abs(distances) / self.length
        return self.offset + np.exp(-lengths) * (1 + lengths * self.is_smooth)


class Prediction(NamedTuple):
    """What is expected of some gaps.

    Attributes:
        rows: Their places on the timeline. A gap with no measured cell in its group isn't here.
        means: Their values, as (rows, outputs).
        deviations: The standard deviation of each row's prediction error.
        tried: The places of the measured cells on which the kernel was fitted.
        error: The mean squared error on those.
    """

    rows: np.ndarray
    means: np.ndarray
    deviations: np.ndarray
    tried: np.ndarray
    error: float


class _Neighbours(NamedTuple):
    """Each row's nearest measured cells, followed by the mean of the rest of its group.

    Attributes:
        lags: The times of the nearest cells, relative to the row's time.
        counts: How many cells each neighbour stands for, which is 0 if there is none.
        values: Their targets and predictors, as (rows, neighbours, outputs, 1 + predictors).
    """

    lags: np.ndarray
    counts: np.ndarray
    values: np.ndarray

    def weigh(self, kernel: Kernel) -> tuple[np.ndarray, np.ndarray]:
        """Return the kriging prediction from the neighbours, and its residual variance."""
        count, size = self.counts.shape
        among = np.full((count, size, size), kernel.offset)
        among[:, :-1, :-1] = kernel.between(self.lags[:, :, None] - self.lags[:, None])
        towards = np.full((count, size), kernel.offset)
        towards[:, :-1] = kernel.between(self.lags)
        is_there = self.counts > 0
        among *= is_there[:, :, None] & is_there[:, None]
        towards *= is_there
        own = kernel.noise / np.maximum(self.counts, 1) + ~is_there
        # The far cells are correlated, so their mean has about one independent value for every two
        # correlation lengths.
        own[:, -1] += 1 / np.maximum(self.counts[:, -1] / (2 * kernel.length), 1)
        among[:, np.arange(size), np.arange(size)] += own
        weights = np.linalg.solve(among, towards[:, :, None])[:, :, 0]
        variances = kernel.offset + 1 + kernel.noise - np.vecdot(weights, towards)
        expected = weights[:, None] @ self.values.reshape(count, size, -1)
        return expected.reshape(count, *self.values.shape[2:]), np.maximum(variances, kernel.noise)


class _Measured:
    """The measured cells of a column, among which neighbours are found."""

    def __init__(self, line: Timeline, values: np.ndarray, is_measured: np.ndarray) -> None:
        self.rows = np.flatnonzero(is_measured)
        self._line = line
        self._values = values[self.rows]
        self._sums = np.cumsum(np.insert(self._values, 0, 0, axis=0), axis=0)
        groups = line.groups[self.rows]
        self._first = np.searchsorted(groups, line.groups, "left")
        self._stop = np.searchsorted(groups, line.groups, "right")

    def around(self, rows: np.ndarray, reach: np.ndarray | int = 1) -> np.ndarray:
        """Return the bounds of each row's usable cells: those at least `reach` rows away.

        The result is (2, rows): where the earlier cells end and where the later ones start, as
        positions among the measured cells, clipped to the row's group.
        """
        before, after = np.broadcast_to(reach, (2, len(rows)))
        ends = np.searchsorted(self.rows, rows - before, "right")
        starts = np.searchsorted(self.rows, rows + after, "left")
        return np.clip([ends, starts], self._first[rows], self._stop[rows])

    def are_near(self, rows: np.ndarray, reach: np.ndarray | int = 1) -> np.ndarray:
        """Mark the rows that have a neighbour."""
        ends, starts = self.around(rows, reach)
        return (ends > self._first[rows]) | (starts < self._stop[rows])

    def reach(self, gaps: np.ndarray) -> np.ndarray:
        """Return how many rows lie between each gap and its neighbours before and after."""
        ends, starts = self.around(gaps)
        never = len(self._first)
        before = np.where(ends > self._first[gaps], gaps - self.rows[ends - 1], never)
        following = self.rows[np.minimum(starts, len(self.rows) - 1)]
        return np.array([before, np.where(starts < self._stop[gaps], following - gaps, never)])

    def neighbours(self, rows: np.ndarray, reach: np.ndarray | int = 1) -> _Neighbours:
        """Gather the neighbours of some rows."""
        ends, starts = self.around(rows, reach)
        first = self._first[rows]
        stop = self._stop[rows]
        near = np.hstack([ends[:, None] - 1 - np.arange(_SIDE), starts[:, None] + np.arange(_SIDE)])
        is_there = (near >= first[:, None]) & (near < stop[:, None])
        near = np.where(is_there, near, 0)
        low = np.maximum(ends - _SIDE, first)
        high = np.minimum(starts + _SIDE, stop)
        far_count = low - first + stop - high
        far_sum = self._sums[low] - self._sums[first] + self._sums[stop] - self._sums[high]
        far_mean = far_sum / np.maximum(far_count, 1)[:, None, None]
        return _Neighbours(
            lags=self._line.times[self.rows[near]] - self._line.times[rows, None],
            counts=np.column_stack([is_there, far_count]),
            values=np.concatenate([self._values[near], far_mean[:, None]], axis=1),
        )


class _Fit(NamedTuple):
    """A kernel, with the regression that suits it.

    Attributes:
        weights: Those of the predictors.
        scale: What the kernel's variances are multiplied by.
        error: The mean squared error, by generalised cross-validation.
        loss: Twice the negative log-likelihood of a cell, likewise, up to a constant.
    """

    kernel: Kernel
    weights: np.ndarray
    scale: float
    error: float
    loss: float

    @classmethod
    def of(cls, kernel: Kernel, own: np.ndarray, neighbours: _Neighbours) -> Self:
        """Fit a ridge regression of the targets' kriging residuals on those of the predictors."""
        expected, variances = neighbours.weigh(kernel)
        news = own - expected
        white = (news / np.sqrt(variances)[:, None, None]).reshape(-1, own.shape[-1])
        sizes = np.sqrt(np.mean(white[:, 1:] ** 2, axis=0)) + 1e-9
        design = white[:, 1:] / sizes
        strengths, axes = np.linalg.eigh(design.T @ design)
        shrunk = 1 / (strengths[:, None] + _RIDGES)
        weights = axes @ ((white[:, 0] @ design @ axes)[:, None] * shrunk)
        free = np.maximum(1 - _PARSIMONY * (strengths @ shrunk) / len(design), 0.01)
        scales = np.mean((white[:, :1] - design @ weights) ** 2, axis=0) / free**2 + 1e-12
        best = scales.argmin()
        chosen = weights[:, best] / sizes
        error = np.mean((news[..., 0] - news[..., 1:] @ chosen) ** 2) / free[best] ** 2
        loss = np.log(scales[best]) + np.log(variances).mean()
        return cls(kernel, chosen, scales[best], error, loss)


def krige(
    line: Timeline, targets: np.ndarray, predictors: np.ndarray, gaps: np.ndarray
) -> Prediction | None:
    """Predict some gaps of a column. Every array is in the timeline's order.

    Args:
        line: The rows' groups and times.
        targets: The column as (rows, outputs), with NaN where it wasn't measured. A number has one
            output, and a category one for each level.
        predictors: What is known of every row, as (rows, outputs, predictors).
        gaps: The places of the rows to predict.

    Returns:
        None if too few cells have a neighbour.
    """
    is_measured = ~np.isnan(targets[:, 0])
    if is_measured.sum() < _FEWEST_TRIED:
        return None
    values = np.concatenate([targets[:, :, None], predictors], axis=2)
    centre = values[is_measured].mean(axis=0)
    values -= centre
    measured = _Measured(line, values, is_measured)
    gaps = gaps[measured.are_near(gaps)]
    if not len(gaps):
        return None
    tried, reach = _like_the_gaps(measured, gaps)
    if len(tried) < _FEWEST_TRIED:
        return None
    fit = _best_fit(values[tried], measured.neighbours(tried, reach))
    means = np.empty((len(gaps), targets.shape[1]))
    variances = np.empty(len(gaps))
    for span in chunks(len(gaps), (2 * _SIDE + 1) * max(centre.size, 2 * _SIDE + 1)):
        expected, variances[span] = measured.neighbours(gaps[span]).weigh(fit.kernel)
        news = (values[gaps[span]] - expected)[..., 1:]
        means[span] = centre[:, 0] + expected[..., 0] + news @ fit.weights
    return Prediction(gaps, means, np.sqrt(fit.scale * variances), tried, fit.error)


def _like_the_gaps(measured: _Measured, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Choose measured cells to test on, each with a random gap's distances to its neighbours."""
    # Fixed, so that the best guess doesn't depend on the user's seed.
    rng = np.random.default_rng(0)
    tried = rng.permutation(measured.rows)[:_MOST_TRIED]
    reach = measured.reach(rng.choice(gaps, len(tried)))
    # If a cell has no neighbour at those distances, swap the distances before and after.
    reach = np.where(measured.are_near(tried, reach), reach, reach[::-1])
    is_kept = measured.are_near(tried, reach)
    return tried[is_kept], reach[:, is_kept]


def _best_fit(own: np.ndarray, neighbours: _Neighbours) -> _Fit:
    """Choose the kernel by coordinate descent, one parameter at a time."""
    best = _Fit.of(Kernel(), own, neighbours)
    seen = {best.kernel}
    for name in [*_CHOICES] * _SWEEPS:
        for kernel in [each for each in _variants(best.kernel, name) if each not in seen]:
            seen.add(kernel)
            best = min(best, _Fit.of(kernel, own, neighbours), key=lambda fit: fit.loss)
    return best


def _variants(kernel: Kernel, name: str) -> Iterator[Kernel]:
    for choice in _CHOICES[name]:
        yield dataclasses.replace(kernel, **{name: choice})
