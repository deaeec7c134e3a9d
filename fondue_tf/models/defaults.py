"""The defaults that suit a kind of data."""

from fondue_tf.datasets import Dataset
from fondue_tf.models.registry import TABLE_LIKELIHOODS
from fondue_tf.records.request import Request

# Each of these belongs to FONDUE, or to a likelihood with a fixed noise.
_FIXED = ("preset", "threshold", "noise_scale", "model", "model_seed")


def defaults_for(data: Dataset, request: Request) -> Request:
    """Return `prune` and a learned noise for a table, unless the request belongs with the others.

    A request that names one of the two gets the other too, if it says nothing against that.
    """
    method, likelihood = request.get("method"), request.get("likelihood")
    likelihood = None if likelihood == "auto" else likelihood
    is_plain = request.get("covariance") in (None, "diagonal")
    is_fixed = (
        any(name in request for name in _FIXED)
        or request.get("architecture") not in (None, "auto", "mlp")
        or not is_plain
    )
    is_new = method == "prune" or likelihood in TABLE_LIKELIHOODS or data.covariates
    if data.is_image or (not is_new and (is_fixed or method or likelihood)):
        return Request()
    chosen = Request(method="prune" if is_plain else None)
    is_own = any(name in request for name in ("noise_scale", "model", "model_seed"))
    if likelihood in TABLE_LIKELIHOODS or not (likelihood or is_own):
        usual = "negative_binomial" if data.is_counts else "columns"
        chosen |= Request(likelihood=usual, batch_size=128, learning_rate=2e-3)
    return chosen
