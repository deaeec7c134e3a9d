"""The intrinsic dimension of any source."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from fondue_tf.datasets import Dataset, load_data
from fondue_tf.datasets.dataset import Part
from fondue_tf.datasets.preprocessing.tables import TableScaling, column_moments
from fondue_tf.dimension.registry import Estimate, EstimatorLike, estimator_request, make_estimator
from fondue_tf.errors import TooFewPointsError, collect_warnings, listing, warn
from fondue_tf.records import DimensionResult
from fondue_tf.records.request import Request
from fondue_tf.records.settings import GeneralSettings

# Columns dominate when at most a quarter of them hold nine tenths of the variance, and each is
# ten times as wide as the typical one of the rest.
_DOMINANT_SHARE = 0.9
_DOMINANT_RATIO = 10


def intrinsic_dimension(
    data: Any,
    *,
    estimator: EstimatorLike = "mle",
    max_samples: int = GeneralSettings.max_samples,
    seed: int = 0,
) -> float:
    """Estimate the intrinsic dimension of data.

    Args:
        data: Anything that `load_data` reads. A bare array is taken as given, unscaled.
        estimator: `mle`, `twonn`, an estimator object, or a function from an array to a number.
        max_samples: The most rows to use. They are drawn at random.
        seed: Seeds the draw.

    >>> angle = np.random.default_rng(0).uniform(0, 6, 500)
    >>> round(intrinsic_dimension(np.stack([np.cos(angle), np.sin(angle), angle], axis=1)))
    1
    """
    return estimate_dimension(
        data, estimator=estimator, max_samples=max_samples, seed=seed
    ).dimension


def estimate_dimension(
    data: Any,
    *,
    estimator: EstimatorLike = "mle",
    preset: str | None = None,
    max_samples: int = GeneralSettings.max_samples,
    seed: int = 0,
) -> DimensionResult:
    """`intrinsic_dimension`, with the standard error and the counts of rows, and with a preset."""
    request = Request(preset=preset, max_samples=max_samples, seed=seed)
    settings = (request | estimator_request(estimator)).resolve("dimension")
    estimate = make_estimator(estimator, settings)
    with collect_warnings() as warnings:
        dataset = load_data(data)
        sample = dataset.whole().sample(settings.general.max_samples, settings.seed)
        values = sample.read()
        if not dataset.is_image:
            values = _table_values(sample, values)
        result = estimate(values).result
    return dataclasses.replace(result, warnings=tuple(warnings))


def dimension_of(representation: np.ndarray, estimate: Callable[[np.ndarray], Estimate]) -> float:
    """The dimension of a network's outputs: 0 if it sends all the data to a few points."""
    try:
        return estimate(representation).result.dimension
    except TooFewPointsError:
        return 0.0


def is_standardised(data: Dataset) -> bool:
    """A table file or DataFrame is by default, and a bare array is taken as given."""
    return data.scale == "standard" or (data.scale is None and bool(data.columns))


def _table_values(sample: Part, values: np.ndarray) -> np.ndarray:
    data, standardise = sample.data, is_standardised(sample.data)
    if data.scale is None and not standardise:
        _warn_if_dominated(sample)
    if standardise or data.categories or np.isnan(values).any():
        return TableScaling.fit(sample, standardise=standardise).transform(values)
    return values


def _warn_if_dominated(sample: Part) -> None:
    _, deviations = column_moments(sample)
    order = np.argsort(-deviations)[: np.count_nonzero(deviations)]
    if len(order) < 2:
        return
    widths = deviations[order] / deviations[order[0]]
    count = int(np.searchsorted(np.cumsum(widths**2), _DOMINANT_SHARE * np.sum(widths**2))) + 1
    if count > max(1, len(order) // 4):
        return
    if widths[count - 1] > _DOMINANT_RATIO * np.median(widths[count:]):
        listed = listing([str(column) for column in sorted(order[:count])])
        warn(
            f"A few columns dominate the distances ({count} of {len(deviations)}: {listed}, "
            "counting from 0), so the estimate may be too low. If the columns are in different "
            "units, pass --scale=standard; to keep them as they are, --scale=none."
        )
