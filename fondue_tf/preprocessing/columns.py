"""Chooses each column's kind, and maps its values to a standard normal scale and back."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from fondue_tf.data.privacy import LEAST_ROWS, run_means
from fondue_tf.preprocessing.derived.base import decimals_of, rounded, step_of
from fondue_tf.records.base import Record

UNBOUNDED = 8.0  # On the normal scale, this stands for infinity.
FARTHEST = 100.0
WILD = 5.0  # The encoder is not shown a cell beyond this many deviations.

_MOST_ORDERED = 20  # A column of up to this many distinct values is a rating or a small count.
_MOST_KNOTS = 400
_QUANTILES = ndtr(np.linspace(-3, 3, 17))  # Few knots keep a map smooth.
# A column is near normal if its quantiles are within this mean squared distance of a normal's.
_NEAR_NORMAL = 0.002
_HEAVY_TIE = 0.05  # A column is mapped by ranks if one value fills this share of its rows.
_SKEWED = 0.35  # Bowley's skewness, from the quantiles at 2.5%, 50% and 97.5%.
_LOG_SKEWED = 0.15
_HEAVY_TAILS = 4.6  # The range of 95% of the values over that of 50%. A normal's is 2.9.
_NARROWEST = 0.02  # A narrower interval is scored by its density.


@dataclass(frozen=True)
class Column(Record):
    """One column of a `ColumnSchema`.

    A numeric column is mapped by straight lines between knots. At a value that many rows share,
    the map jumps, so that the value stands for an interval of the normal scale.

    Attributes:
        kind: `real`, `ordered` or `category`.
        transform: `standard`, `log`, `ranks` or `one-hot`.
        knots: Rising values within the range that was seen. No knot reveals a single row's value.
        lower: Where on the normal scale each knot's interval starts.
        upper: Where it ends.
        is_whole: Whether every value was a whole number.
        decimals: The number of decimals to which every value was rounded, or None.
        shares: For a category, the share of the rows that has each level.
        pooled: For a category, the rare levels, which the model treats as one.
    """

    kind: str
    transform: str
    knots: tuple[float, ...] = ()
    lower: tuple[float, ...] = ()
    upper: tuple[float, ...] = ()
    is_whole: bool = False
    decimals: int | None = None
    shares: tuple[float, ...] = ()
    pooled: tuple[int, ...] = ()

    @property
    def has_intervals(self) -> bool:
        """Whether some value stands for an interval."""
        return self.lower != self.upper

    def to_normal(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return where each value's interval starts and ends. They are equal for most values."""
        knots, lower, upper = map(np.array, (self.knots, self.lower, self.upper))
        if len(knots) == 1:  # The column was constant, so any other value is maximally far out.
            moved = np.sign(values - knots[0]) * FARTHEST
            return np.where(moved, moved, lower), np.where(moved, moved, upper)
        right = np.clip(np.searchsorted(knots, values), 1, len(knots) - 1)
        inside = np.clip(values, knots[0], knots[-1])
        along = (inside - knots[right - 1]) / (knots[right] - knots[right - 1])
        points = upper[right - 1] + along * (lower[right] - upper[right - 1])
        points = np.where((values < knots[0]) & (lower[0] > -UNBOUNDED), lower[0], points)
        points = np.where((values > knots[-1]) & (upper[-1] < UNBOUNDED), upper[-1], points)
        # Beyond either end the map continues linearly, rising by 4 over the distance from that end
        # to the opposite quartile.
        quartiles = self.from_normal(np.array([0.7, -0.7]))
        spans = np.abs(knots[[0, -1]] - quartiles)
        slopes = 4 / np.where(spans > 0, spans, knots[-1] - knots[0])
        if self.transform == "standard":  # A standardised column keeps its one slope.
            slopes[:] = (lower[1] - lower[0]) / (knots[1] - knots[0])
        slope = slopes[(values > knots[0]).astype(int)]
        with np.errstate(over="ignore"):
            points = np.clip(points + (values - inside) * slope, -FARTHEST, FARTHEST)
        nearest = right - (along < 0.5)
        is_tied = (
            np.isclose(values, knots[nearest], 1e-7, 0) & (upper - lower > _NARROWEST)[nearest]
        )
        return np.where(is_tied, lower[nearest], points), np.where(is_tied, upper[nearest], points)

    def from_normal(self, scores: np.ndarray) -> np.ndarray:
        """Return the values at some places on the normal scale, within the range that was seen."""
        edges = np.stack([self.lower, self.upper], axis=1).ravel()
        return np.interp(scores, edges, np.repeat(self.knots, 2))

    def valid(self, values: np.ndarray) -> np.ndarray:
        """Return the nearest values that the column could hold."""
        if self.kind == "ordered" and self.has_intervals:
            knots = np.array(self.knots)[np.not_equal(self.lower, self.upper)]
            return knots[np.searchsorted(knots[:-1] / 2 + knots[1:] / 2, values)]
        return np.rint(values) if self.is_whole else rounded(values, self.decimals)


def fit_column(values: np.ndarray, levels: Sequence[str], kind: str | None) -> Column:
    """Describe a column from its values. `kind` is the user's choice, if there is one."""
    values = values[~np.isnan(values)].astype(float)
    if levels:
        rows = np.bincount(values.astype(int), minlength=len(levels)) + 0.01
        rare = np.flatnonzero(rows < LEAST_ROWS).tolist()
        shares = tuple((rows / rows.sum()).tolist())
        return Column("category", "one-hot", shares=shares, pooled=tuple(rare) * (len(rare) > 1))
    distinct, counts = np.unique(values if len(values) else [0.0], return_counts=True)
    is_few = len(distinct) <= min(_MOST_ORDERED, max(len(values) / 3, 2))
    kind = kind or ("ordered" if is_few else "real")
    if kind == "ordered" or len(distinct) == 1:
        # A step of a scale reveals little about a row, so it is stored if just two rows have it.
        transform, mapped = "ranks", _ranks(distinct, counts, _shared(distinct, counts, ..., 2))
    else:
        transform, mapped = _fit_real(values, distinct, counts)
    knots, lower, upper = (tuple(array.tolist()) for array in mapped)
    is_whole = bool((distinct % 1 == 0).all())
    return Column(kind, transform, knots, lower, upper, is_whole, _decimals(distinct))


def make_normal(column: Column, values: np.ndarray) -> Column:
    """Map a real column closely to a normal, unless it is as near one as chance allows.

    This is for a column that is mostly its own noise. If that noise weren't normal, a latent could
    lower the loss just by giving it the right shape.
    """
    values = np.sort(values[~np.isnan(values)].astype(float))
    if column.kind != "real" or len(column.knots) < 2:
        return column
    if column.transform != "ranks":
        normal = ndtri((np.arange(len(values)) + 0.5) / len(values))
        misses = (column.to_normal(values)[0] - normal)[np.abs(normal) < 2]
        if np.mean(misses**2) < _NEAR_NORMAL + 3 / len(values):
            return column
    quantiles = np.append(np.linspace(0, 1, min(len(values) // 8, 200))[1:-1], _QUANTILES)
    mapped = _quantile_ranks(*np.unique(values, return_counts=True), quantiles)
    knots, lower, upper = (tuple(array.tolist()) for array in mapped)
    return dataclasses.replace(column, transform="ranks", knots=knots, lower=lower, upper=upper)


def _fit_real(
    values: np.ndarray, distinct: np.ndarray, counts: np.ndarray
) -> tuple[str, tuple[np.ndarray, ...]]:
    """Choose a real column's transform, `standard`, `log` or `ranks`, and return it with its map.

    Standardising is preferred where it fits, since the others make linear relations non-linear.
    """
    ends = _shared(distinct, counts, [0, -1])[[0, -1]]
    is_tied = counts >= max(_HEAVY_TIE * len(values), LEAST_ROWS)
    if not is_tied.any():
        skewness, tails = _shape(values)
        if distinct[0] > 0 and skewness > _LOG_SKEWED:
            after = _shape(np.log(values))
            if abs(after[0]) < min(skewness / 2, _LOG_SKEWED) and after[1] < _HEAVY_TAILS:
                knots = np.geomspace(ends[0], ends[1], 100)
                scores = _standardise(np.log(values), np.log(knots))
                return "log", (knots, scores, scores)
        if abs(skewness) < _SKEWED and tails < _HEAVY_TAILS:
            scores = _standardise(values, ends)
            return "standard", (ends, scores, scores)
    return "ranks", _quantile_ranks(distinct, counts, _QUANTILES)


def _quantile_ranks(
    distinct: np.ndarray, counts: np.ndarray, quantiles: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return a map by ranks, with knots at some quantiles and at each common value.

    A knot at a common value lets samples reproduce that value exactly.
    """
    is_knot = counts > max(counts.sum() / _MOST_KNOTS, 2) / 2 + 0.5
    is_knot[[0, *np.searchsorted(np.cumsum(counts), quantiles * counts.sum()), -1]] = True
    return _ranks(distinct, counts, _shared(distinct, counts, is_knot))


def _shared(
    distinct: np.ndarray, counts: np.ndarray, chosen: Any, least: int = LEAST_ROWS
) -> np.ndarray:
    """Return the `chosen` values as knots. For privacy, a rare one becomes a mean of several."""
    is_rare, knots = counts < least, distinct.copy()
    rare = distinct[is_rare].repeat(counts[is_rare])
    knots[is_rare] = np.nan
    if len(rare) > LEAST_ROWS:
        means = run_means(rare)[np.searchsorted(rare, distinct[is_rare])]
        # Move each mean halfway between two rounded values, where it can equal no row's value.
        if step := step_of(_decimals(distinct)):
            means = (np.floor(means / step) + 0.5) * step
        knots[is_rare] = np.where(np.isin(means, distinct), np.nan, means)
    # Always include the outermost usable knots, since a rare extreme may have no knot, or share one
    # with the other tail.
    usable = np.sort(knots[~np.isnan(knots)])
    knots = np.unique(np.r_[usable[:1], knots[chosen][~np.isnan(knots[chosen])], usable[-1:]])
    if len(knots) > 1 or len(distinct) == 1:
        return knots if len(knots) else np.zeros(1)
    # Too few rows are rare to hide them in a mean. Use a coarse grid, which reveals only their
    # order of magnitude.
    step = 2 ** np.floor(np.log2(np.ptp(distinct))) / np.pi
    grid = step * (np.floor(distinct[0] / step) + 0.5 + np.arange(8))
    return np.union1d(knots, grid[(grid > distinct[0]) & (grid < distinct[-1])])


def _decimals(distinct: np.ndarray) -> int | None:
    """Return the decimals to which all the values were rounded, if they were."""
    decimals = decimals_of(distinct[:: len(distinct) // 500 + 1])
    return decimals if np.allclose(rounded(distinct, decimals), distinct, 1e-12, 0) else None


def _shape(values: np.ndarray) -> tuple[float, float]:
    """Measure the skewness and the tails by quantiles, which a few wild cells don't move."""
    low, first, median, third, high = np.quantile(values, [0.025, 0.25, 0.5, 0.75, 0.975])
    if third == first:
        return np.inf, np.inf
    return ((high - median) - (median - low)) / (high - low), (high - low) / (third - first)


def _standardise(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Return the knots in deviations from the mean of the values, leaving out the wild ones."""
    low, median, high = np.quantile(values, [0.025, 0.5, 0.975])
    scaled = (values - median) / (high - low)
    scaled = scaled[np.abs(scaled) < 1.25]
    return ((knots - median) / (high - low) - scaled.mean()) / scaled.std()


def _ranks(distinct: np.ndarray, counts: np.ndarray, knots: np.ndarray) -> tuple[np.ndarray, ...]:
    shares = np.append(0, np.cumsum(counts)) / counts.sum()
    ends = [shares[np.searchsorted(distinct, knots, side)] for side in ("left", "right")]
    return knots, *np.clip(ndtri(ends), -UNBOUNDED, UNBOUNDED)


def interval_means(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Return the mean of a standard normal within each interval. A point is its own mean."""
    means, is_wide = lower.copy(), upper > lower
    low, high = lower[is_wide], upper[is_wide]
    density = (np.exp(-(low**2) / 2) - np.exp(-(high**2) / 2)) / np.sqrt(2 * np.pi)
    means[is_wide] = density / (ndtr(high) - ndtr(low))
    return means
