"""Applies the method `single` to the posteriors of a VAE that was trained elsewhere."""

import dataclasses
import time
from pathlib import Path
from typing import Any

import numpy as np

from fondue_tf.data.options import ReadOptions
from fondue_tf.dimension.measure import dimension_of
from fondue_tf.dimension.registry import EstimatorLike, estimator_request, make_estimator
from fondue_tf.errors import DataError, FondueError, check_real, collect_warnings, warn
from fondue_tf.readers.arrays import as_numbers, read_npz
from fondue_tf.records import SearchResult
from fondue_tf.records.limits import MAX_LATENTS, check_limit
from fondue_tf.records.request import Request
from fondue_tf.records.seeds import generator
from fondue_tf.records.settings import GeneralSettings, SearchSettings, checked
from fondue_tf.search.fondue import gap

_LARGEST_LOG_VARIANCE = 30


def diagnose(
    mean: Any,
    log_variance: Any,
    *,
    data_dimension: float | None = None,
    estimator: EstimatorLike = "mle",
    threshold: float = SearchSettings.threshold,
    max_samples: int = GeneralSettings.max_samples,
    seed: int = 0,
) -> SearchResult:
    """Find how many latents a trained VAE needs, from its posteriors alone.

    The model should have latents to spare. Posteriors don't show how long it trained, so a model
    that has learned nothing is detected, but one that is half trained is not.

    Args:
        mean: The posterior means, of shape (rows, latents).
        log_variance: The logarithms of their variances, of the same shape.
        data_dimension: The data's intrinsic dimension. By default that of the means, which tends
            to be a little lower.
        estimator: `mle`, `twonn`, an estimator object, or a function from an array to a number.
        threshold: The largest gap that passes, as a fraction of `data_dimension`.
        max_samples: The most rows to use, drawn at random.
        seed: Fixes which rows are drawn, and the samples from their posteriors.

    >>> used = np.arange(10) < 3
    >>> mean = np.random.default_rng(0).normal(size=(900, 10)) * used
    >>> diagnose(mean, np.broadcast_to(-6.0 * used, mean.shape)).latent_dim
    3
    """
    began, threshold = time.perf_counter(), checked("threshold", threshold)
    request = Request(max_samples=max_samples, seed=seed) | estimator_request(estimator)
    estimate = make_estimator(estimator, request.resolve("dimension"))
    rng = generator(seed, "diagnose")
    with collect_warnings() as warnings:
        mean, variance = _posteriors(mean, log_variance, max_samples, rng)
        sampled = mean + np.sqrt(variance) * rng.standard_normal(mean.shape)
        if data_dimension is None:
            dimension = max(dimension_of(mean, estimate), 1)
        else:
            dimension = check_real("data_dimension", data_dimension)
        posteriors = mean, variance, sampled
        found = gap.on_leading_latents(*posteriors, estimate, dimension, threshold * dimension)
    result = gap.result_of(found, dimension, threshold * dimension)
    return dataclasses.replace(
        result,
        notes=tuple(gap.explain(result)),
        method="single",
        seed=seed,
        models_trained=0,
        seconds=time.perf_counter() - began,
        warnings=tuple(warnings),
    )


def read_posteriors(path: str) -> tuple[np.ndarray, np.ndarray]:
    """Read the arrays `mean` and `log_variance` from the file given to `fondue diagnose`."""
    file = Path(path).expanduser()
    if file.suffix.lower() != ".npz" or not file.is_file():
        raise DataError(
            f"{path} is not an .npz file. Write one with numpy.savez(path, mean=…, log_variance=…)."
        )
    try:
        mean, logs = (read_npz(file, ReadOptions(key=key)) for key in ("mean", "log_variance"))
    except FondueError as error:
        raise DataError(f"{path} must hold arrays `mean` and `log_variance`. {error}") from error
    return mean.inputs, logs.inputs


def _posteriors(
    mean: Any, log_variance: Any, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the means and variances of up to `count` rows, without copies, which skew the gap."""
    mean, log_variance = as_numbers(mean), as_numbers(log_variance)
    if mean.ndim != 2 or mean.shape != log_variance.shape or not mean.size:
        raise DataError(
            f"mean has shape {mean.shape} and log_variance {log_variance.shape}. Both must be "
            "(rows, latents): flatten any other axes."
        )
    check_limit(mean.shape[1], MAX_LATENTS, "latents", "Are the rows and columns swapped?")
    rows = np.sort(rng.permutation(len(mean))[:count])
    both = np.hstack([mean[rows], log_variance[rows]], dtype=np.float64)
    if not np.isfinite(both).all() or both[:, mean.shape[1] :].max() > _LARGEST_LOG_VARIANCE:
        raise DataError(
            "mean or log_variance holds NaN, infinity or a variance that overflows. If the model "
            "diverged, train it again with a lower learning rate."
        )
    first = np.unique(both, axis=0, return_index=True)[1]
    # If all rows are identical, the model has collapsed. Keep them, so that this is reported.
    mean, logs = np.hsplit(both[np.sort(first)] if len(first) > 1 else both, 2)
    if logs.min() > 0:
        warn(
            "Every log_variance is above 0, where a VAE's are mostly below. If these are variances "
            "or standard deviations, pass log(variance) or 2 log(deviation)."
        )
    return mean, np.exp(logs)
