"""Says why an estimate may mislead, and what to do about it."""

from collections.abc import Sequence

from fondue_tf.dimension import scales
from fondue_tf.errors import listing
from fondue_tf.records import DimensionResult

# The highest trusted estimate. The references end at dimension 200, so few lie above a higher one.
_MOST_CALIBRATED = 150
# A relative error above this is wide: ±2 standard errors then span nearly a factor of two.
_WIDE_ERROR = 0.15


def advice(result: DimensionResult) -> str | None:
    """Return the advice for a result that has its scales and parts, or None if it needs none."""
    if result.parts and len(result.parts) > 1:
        return _of_parts(result.parts, is_listed=result.local is not None)
    if result.mle is None:
        return scales.advice(result.scales or (), result.dimension)
    return _of_calibrated(result, result.mle)


def _of_parts(parts: Sequence[dict], is_listed: bool) -> str:
    each = listing(["{dimension:.1f} in {share:.0%} of the rows".format(**part) for part in parts])
    remedy = "" if is_listed else " --local says which rows are in each."
    return f"The data has parts of different dimensions, so no one number fits: {each}.{remedy}"


def _of_calibrated(result: DimensionResult, mle: float) -> str | None:
    if result.dimension > _MOST_CALIBRATED:
        return (
            f"The calibration is good up to about {_MOST_CALIBRATED} dimensions, so the truth may "
            f"be far higher. Noise in many columns looks like this too. {scales.USE_SEARCH}"
        )
    # An estimate below the MLE has already had the noise taken out.
    if result.dimension > mle and (doubt := scales.without_plateau(result.scales or ())):
        return doubt
    if (result.standard_error or 0) > _WIDE_ERROR * result.dimension:
        return (
            "The error is wide, because manifolds of many dimensions look like this data. More "
            f"rows would narrow it. {scales.USE_SEARCH}"
        )
    return None
