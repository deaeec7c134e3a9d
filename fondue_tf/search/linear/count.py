"""Counts a table's linear factors, and says between which numbers the truth lies.

Factors are added while the next one stands out from chance. If the columns fall into scales, a
model of those may then show more.
"""

import math
from typing import NamedTuple

import numpy as np

from fondue_tf.search.linear import scales
from fondue_tf.search.linear.factor_model import FactorModel, Fitted, Sample, leading_axes
from fondue_tf.search.linear.residuals import Leftover, freedom, leftover

# How surprising the next factor must be. After a factor that chance nearly hid, another as faint is
# likely. After one that stands far out, it is not.
_SURE = 3.0  # Noise gets this far once in 600 tables.
_AFTER_FAINT = -1.0  # about the median of noise
_FOR_EACH_E_FOLD = 2.0  # of the last factor's strength over that of chance
_MAYBE = 1.0  # Noise gets this far once in 20 tables.
_MISFIT = 2.6  # Noise has this much, of all its eigenvalues together, once in 200 tables.
_MAYBE_ANY = 2.0  # Past this on either scale, we don't say that there is no factor.

# What the next factor must gain, in nats for one row.
_OF_GAIN = 0.01  # of what the others gain
_ALWAYS_LARGE = 0.1

_MANY = 40  # factors. If more go on fading slowly, as in embeddings, there is no sharp number.
_OBVIOUS = 2.0  # times the eigenvalue of chance
_AT_ONCE = 4  # One in so many obvious factors is added in a step, since the rest may be its echoes.

_MORE_SCALES = 6  # than there are factors that stand out
_LEAST_NOISE = 0.3  # for the first division, which one nearly noiseless column would take over
_FREE_LOADING = (
    1.3  # nats. It is a little over Akaike's price, and was chosen like those of scales.
)
_PLAUSIBLE = 6.0  # nats under the best evidence, for a size to be in the range


class Count(NamedTuple):
    """The number of linear factors.

    Attributes:
        low: The fewest that are plausible.
        high: The most.
        fitted: The factor analysis of that size.
        is_tested: Whether no further factor was shown to be needed. That takes enough columns.
    """

    size: int
    low: int
    high: int
    fitted: Fitted
    is_tested: bool


def count_factors(values: np.ndarray, is_series: bool = False) -> Count:
    """Count the factors of standardised columns, with NaN for a missing cell.

    Args:
        values: Rows that are independent.
        is_series: Whether they are instead in order of time, and may resemble their neighbours.

    >>> rng = np.random.default_rng(0)
    >>> items = 0.6 * rng.normal(size=(500, 3)).repeat(5, axis=1) + 0.8 * rng.normal(size=(500, 15))
    >>> count_factors(items / items.std(axis=0))[:3]
    (3, 3, 3)
    """
    sample = Sample(values)
    fitted = sample.independent()
    sure = 0
    while True:
        size = fitted.model.size
        if freedom(sample.width, size) <= 0 or size >= sample.rows - 2:
            return Count(size, sure, size, fitted, is_tested=False)
        left = leftover(sample, fitted, is_series)
        stands_out = left.surprise > _needed(fitted, left) or (not size and left.misfit > _MISFIT)
        if not (stands_out and _is_large(fitted, left)):
            break
        obvious = int(np.sum(left.eigenvalues > _OBVIOUS * left.chance))
        if size > _MANY and not obvious:
            return Count(size, sure, size, fitted, is_tested=False)
        fitted = sample.fit(size + 1 + obvious // _AT_ONCE, fitted)
        if left.surprise > _SURE:
            sure = fitted.model.size
    if not size:
        is_undecided = max(left.surprise, left.misfit) > _MAYBE_ANY
        return Count(0, 0, int(is_undecided), fitted, is_tested=True)
    sure = max(sure, 1)
    high = size + int(left.surprise > _MAYBE)
    if size > _MANY:
        return Count(size, sure, high, fitted, is_tested=True)
    # Scales can also show that a doubtful factor is chance. One scale is no model of its own.
    evidence = _evidence(fitted, left, fewest=min(max(sure, 2), size))
    best = max(evidence, key=evidence.__getitem__)
    plausible = [each for each in evidence if evidence[each] > evidence[best] - _PLAUSIBLE]
    low = min(plausible) if best > size else sure
    if best != size:
        fitted = sample.fit(best, Fitted(fitted.model, left.covariance))
    return Count(best, low, max(high, *plausible), fitted, is_tested=True)


def _needed(fitted: Fitted, left: Leftover) -> float:
    """Return the surprise that the next factor needs."""
    if not fitted.model.size:
        return _SURE
    lead = max(fitted.model.strengths.min() / (left.chance - 1), 1)
    return min(_AFTER_FAINT + _FOR_EACH_E_FOLD * math.log(lead), _SURE)


def _is_large(fitted: Fitted, left: Leftover) -> bool:
    """Tell whether the next factor gains enough to matter beside the others.

    With many rows, any quirk of wording stands out from chance. The first factor sets no standard,
    since it holds all that correlated factors share.
    """
    strengths = np.append(fitted.model.strengths, left.eigenvalues[0] - 1)
    gains = (strengths - np.log1p(strengths)) / 2
    return bool(gains[-1] >= min(_OF_GAIN * gains[1:-1].sum(), _ALWAYS_LARGE))


def _evidence(fitted: Fitted, left: Leftover, fewest: int) -> dict[int, float]:
    """Return the log-likelihood, less the price, of the best model of each size from `fewest`."""
    covariance = left.covariance
    width, size = fitted.model.loadings.shape

    def likelihood(model: FactorModel) -> float:
        return -left.rows * model.misfit(covariance)

    free_loadings = (size - 1) * width - math.comb(size, 2)
    evidence = {size: likelihood(fitted.model) - _FREE_LOADING * free_loadings}
    most = min(size + _MORE_SCALES, width // 2)
    if most < fewest:
        return evidence
    common = covariance - np.diag(np.maximum(fitted.model.noise, _LEAST_NOISE))
    axes = leading_axes(common, np.ones(width), most)[1]
    wider = None
    for count in range(most, fewest - 1, -1):
        tried = [scales.from_axes(covariance, axes[:, :count])]
        if wider:
            tried.append(scales.merged(covariance, wider))
        judged = [(likelihood(each.model) - each.price, each) for each in tried if each]
        found, wider = max(judged, key=lambda pair: pair[0], default=(-math.inf, None))
        evidence[count] = max(found, evidence.get(count, -math.inf))
    return evidence
