"""Measures FONDUE's gap, and runs Algorithm 1 on the gaps of any models.

The gap is the intrinsic dimension of the sampled representation minus that of the mean one.
"""

import contextlib
import dataclasses
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from fondue_tf.dimension.latent_statistics import ranking
from fondue_tf.dimension.measure import dimension_of
from fondue_tf.dimension.registry import Estimate, EstimatorLike, make_estimator
from fondue_tf.errors import DataError, check_real
from fondue_tf.readers.arrays import as_numbers
from fondue_tf.records import SearchResult, Trial
from fondue_tf.records.limits import MAX_LATENTS
from fondue_tf.records.settings import SearchSettings, Settings, checked
from fondue_tf.search.fits import fit_of_posteriors
from fondue_tf.search.fondue.algorithm import fondue
from fondue_tf.search.fondue.verdict import Outcome, verdict

_FEWEST_DISTINCT = 30
_NOISY = (
    "the last of them hold more noise than signal: they refine the reconstruction a little, and "
    "add no dimension of their own"
)


def search_with(
    probe: Callable[[int], tuple[Any, Any]],
    data_dimension: float,
    *,
    estimator: EstimatorLike = "mle",
    threshold: float = SearchSettings.threshold,
    max_dim: int | None = None,
) -> SearchResult:
    """Run FONDUE on models of your own, trained anywhere.

    Only the gap between the two dimensions is judged, so an untrained model goes unnoticed.

    Args:
        probe: Given a latent size, returns the mean and the sampled representation of some
            data, each of shape (rows, size). It is called once for each size examined.
        data_dimension: The data's intrinsic dimension. The search starts at its integer part.
        estimator: `mle`, `twonn`, an estimator object, or a function from an array to a number.
        threshold: The largest gap that passes, as a fraction of `data_dimension`.
        max_dim: The largest size to examine; by default 1,024.

    >>> rng = np.random.default_rng(0)
    >>> def probe(size):  # a model that never needs more than three latents
    ...     used = np.arange(size) < 3
    ...     mean = rng.normal(size=(900, size)) * used
    ...     return mean, mean + rng.normal(size=(900, size)) * ~used
    >>> search_with(probe, data_dimension=3).latent_dim
    3
    """
    data_dimension = check_real("data_dimension", data_dimension)
    max_gap = checked("threshold", threshold) * data_dimension
    max_dim = MAX_LATENTS if max_dim is None else checked("max_dim", max_dim)
    estimate = make_estimator(estimator)

    def examine(size: int) -> Trial:
        began = time.perf_counter()
        return judge(size, *_representations(probe(size), size), estimate, max_gap, began)

    return result_of(run_algorithm_1(examine, data_dimension, max_dim), data_dimension, max_gap)


def judge(
    size: int,
    mean: np.ndarray,
    sampled: np.ndarray,
    estimate: Callable[[np.ndarray], Estimate],
    max_gap: float,
    began: float,
) -> Trial:
    """Compare the dimensions of two representations: line 9 of Algorithm 1."""
    if not (np.isfinite(mean).all() and np.isfinite(sampled).all()):
        return diverged(size, began)
    sampled_dimension = estimate(sampled).result.dimension
    mean_dimension = dimension_of(mean, estimate)
    gap = sampled_dimension - mean_dimension
    seconds = time.perf_counter() - began
    return Trial(size, mean_dimension, sampled_dimension, gap, gap <= max_gap, seconds)


def diverged(size: int, began: float) -> Trial:
    """Return the trial of a model whose numbers stopped being finite."""
    return Trial(size, None, None, None, False, time.perf_counter() - began)


class _Diverged(Exception):
    """Ends a search: a diverged model doesn't show whether to try a larger or a smaller size."""


def run_algorithm_1(
    examine: Callable[[int], Trial], data_dimension: float, max_dim: int
) -> Outcome:
    """Run Algorithm 1 on the trials that `examine` makes."""
    trials: dict[int, Trial] = {}

    def passes(size: int) -> bool:
        trials[size] = examine(size)
        if trials[size].gap is None:
            raise _Diverged
        return trials[size].passed

    answer = None
    with contextlib.suppress(_Diverged):
        answer = fondue(passes, data_dimension, max_dim) or None
    return Outcome(answer, tuple(trials.values()), answer == max_dim)


def on_leading_latents(
    mean: np.ndarray,
    variance: np.ndarray,
    sampled: np.ndarray,
    estimate: Callable[[np.ndarray], Estimate],
    data_dimension: float,
    max_gap: float,
) -> Outcome:
    """Run Algorithm 1 on one model's latents, taken in order of mean KL."""
    fit = fit_of_posteriors(mean, variance)
    in_use, order = fit.informative_dim or 0, ranking(np.array(fit.latent_kl))

    def examine(size: int) -> Trial:
        pair = mean[:, order[:size]], sampled[:, order[:size]]
        trial = judge(size, *pair, estimate, max_gap, time.perf_counter())
        return dataclasses.replace(trial, informative_dim=min(in_use, size), model_dim=len(order))

    return run_algorithm_1(examine, data_dimension, len(order))._replace(fit=fit)


def result_of(
    found: Outcome,
    data_dimension: float,
    max_gap: float,
    settings: Settings | None = None,
    unsettled: bool = False,
) -> SearchResult:
    """Return a method's outcome as a result with a status. Each trial counts as one model."""
    status, advice = verdict(found, settings, unsettled)
    return SearchResult(
        latent_dim=found.answer,
        informative_dim=found.fit.informative_dim if found.fit else None,
        status=status,
        data_dimension=data_dimension,
        max_gap=max_gap,
        trials=found.trials,
        models_trained=len(found.trials),
        seconds=sum(trial.seconds for trial in found.trials),
        advice=advice,
        fit=found.fit,
    )


def explain(result: SearchResult, rule: str = "", why_uncounted: str = _NOISY) -> list[str]:
    """Say how an answer was chosen, and why it differs from the number of latents in use."""
    rule = rule or f"A size passes if its gap is at most {result.max_gap:.2f}."
    said = [f"The data's dimension is {result.data_dimension:.2f}. {rule}"]
    size, in_use = result.latent_dim or 0, result.informative_dim
    if result.status == "ok" and in_use is not None and in_use < size:
        said.append(
            f"Only {in_use} of those latents carry information. The rest are slack, which the "
            "method allows by design and which costs little."
        )
    elif result.status == "ok" and in_use is not None and in_use > size:
        said.append(f"The model uses {in_use} latents, but {why_uncounted}.")
    return said


def _representations(returned: Any, size: int) -> tuple[np.ndarray, np.ndarray]:
    if not hasattr(returned, "__len__") or len(returned) != 2:
        raise DataError(f"probe({size}) must return two arrays: the means, and the samples.")
    mean, sampled = map(as_numbers, returned)
    if mean.shape != sampled.shape or mean.shape[1:] != (size,):
        raise DataError(
            f"probe({size}) returned shapes {mean.shape} and {sampled.shape}. Both must be "
            f"(rows, {size})."
        )
    # Copies of a row have one mean but different samples, which would skew the gap. If the means
    # are nearly all alike, the model has collapsed, and its gap should show that.
    first = np.sort(np.unique(mean, axis=0, return_index=True)[1])
    rows = first if len(first) >= _FEWEST_DISTINCT else slice(None)
    return mean[rows], sampled[rows]
