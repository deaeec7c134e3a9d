"""Counts a table's linear factors, and gives the range of counts that are plausible.

Factors are added for as long as the next one stands out from chance. If the columns fall into
scales, as a questionnaire's items do, the model in `scales` may then change the count.
"""

import math
from typing import NamedTuple

import numpy as np

from fondue_tf.search.linear import scales
from fondue_tf.search.linear.factor_model import FactorModel, Fitted, Sample, leading_axes
from fondue_tf.search.linear.residuals import Leftover, freedom, leftover

# Thresholds on `Leftover.surprise` and `Leftover.misfit`, which measure the evidence for one more
# factor. The surprise that is needed depends on the last factor: after a faint one, another faint
# one is likely, but after a strong one it is not.

# The surprise that makes a factor certain. Noise reaches it in one table of 600.
_SURE = 3.0
# The surprise needed after a factor that is no stronger than chance: about the median for noise.
_AFTER_FAINT = -1.0
# The extra surprise needed for each unit of log(the last factor's strength / that of chance).
_FOR_EACH_E_FOLD = 2.0
# The surprise at which one more factor enters the range. Noise reaches it in one table of 20.
_MAYBE = 1.0
# The misfit that shows a first factor even without a surprise. Noise reaches it once in 200.
_MISFIT = 2.6
# If no factor is found but the surprise or the misfit exceeds this, the range reaches up to 1.
_MAYBE_ANY = 2.0

# The next factor must also lower the loss by the lesser of these two amounts.
_OF_GAIN = 0.01  # a share of the total gain of the factors after the first
# A gain, in nats for one row, that is enough whatever the other factors gain.
_ALWAYS_LARGE = 0.1

# Past this many factors, counting goes on only while the next is obvious. Factors that keep fading
# slowly, as in embeddings, have no sharp count.
_MANY = 40
# A factor is obvious if its eigenvalue is this many times the largest that chance gives.
_OBVIOUS = 2.0
# Each step adds one factor, and one more for every so many obvious eigenvalues. It doesn't add them
# all, since some may be artefacts of the factors that aren't yet fitted.
_AT_ONCE = 4

# The most scales that are tried beyond the number of factors that stand out.
_MORE_SCALES = 6
# The least noise variance assumed when columns are first divided into scales. Without it, one
# nearly noiseless column would dominate the division.
_LEAST_NOISE = 0.3
# The penalty for each free loading, in nats. It is a little over the 1 of Akaike's criterion, and
# was tuned like the penalties in `scales`.
_FREE_LOADING = 1.3
# A size is in the range if its penalised log-likelihood is within this many nats of the best.
_PLAUSIBLE = 6.0


class Count(NamedTuple):
    """The number of linear factors.

    Attributes:
        low: The fewest factors that are plausible.
        high: The most factors that are plausible.
        fitted: The factor analysis with `size` factors.
        is_tested: Whether a test showed that no further factor is needed. It is False if the
            columns or rows ran out first, or if the factors have no clear end.
    """

    size: int
    low: int
    high: int
    fitted: Fitted
    is_tested: bool


def count_factors(values: np.ndarray, is_series: bool = False) -> Count:
    """Count the factors of standardised columns, with NaN for a missing cell.

    Args:
        values: The rows, which are taken to be independent unless `is_series`.
        is_series: Whether the rows are in order of time, and may resemble their neighbours.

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
    # Models of scales can also lower the count, by showing that a doubtful factor is chance. They
    # start from two scales, since one scale is just the one-factor model.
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

    With many rows, even a quirk of the questions' wording stands out from chance. The first factor
    is left out of the comparison, since it holds everything that correlated factors share.
    """
    strengths = np.append(fitted.model.strengths, left.eigenvalues[0] - 1)
    gains = (strengths - np.log1p(strengths)) / 2
    return bool(gains[-1] >= min(_OF_GAIN * gains[1:-1].sum(), _ALWAYS_LARGE))


def _evidence(fitted: Fitted, left: Leftover, fewest: int) -> dict[int, float]:
    """Return the penalised log-likelihood of the best model of each size, from `fewest` up."""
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
