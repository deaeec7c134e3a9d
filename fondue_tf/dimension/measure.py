"""Estimates the intrinsic dimension of any source."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fondue_tf import backend
from fondue_tf.data.dataset import Part
from fondue_tf.data.sparse import SparseRows
from fondue_tf.datasets import load_data
from fondue_tf.detection.image_copies import without_copies
from fondue_tf.dimension import exact, inputs
from fondue_tf.dimension.registry import (
    Estimate,
    EstimatorLike,
    estimator_request,
    is_named,
    make_estimator,
)
from fondue_tf.dimension.scales import CHECKED_NEIGHBORS, MOST_NEIGHBORS, advice
from fondue_tf.errors import RunWarning, TooFewPointsError, collect_warnings, warn
from fondue_tf.records import DimensionResult
from fondue_tf.records.progress import Progress
from fondue_tf.records.request import Request
from fondue_tf.records.settings import GeneralSettings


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
        estimator: `mle`, `twonn`, `gride`, an estimator object, or a function of an array.
        max_samples: The most rows to use. They are drawn at random.
        seed: Seeds the draw.

    >>> angle = np.random.default_rng(0).uniform(0, 6, 500)
    >>> round(intrinsic_dimension(np.stack([np.cos(angle), np.sin(angle), angle], axis=1)))
    1
    """
    request = Request(max_samples=max_samples, seed=seed)
    return _measure(data, estimator, request, 0, Progress()).dimension


def estimate_dimension(
    data: Any,
    *,
    estimator: EstimatorLike = "mle",
    preset: str | None = None,
    max_samples: int = GeneralSettings.max_samples,
    seed: int = 0,
    scales: bool = False,
    progress: Progress | None = None,
) -> DimensionResult:
    """Do as `intrinsic_dimension` does, and return the estimate with its error and evidence.

    The result's `advice` says if the estimate depends on the scale, as it does on noisy data. For
    an estimator object or function, that is checked only with `scales`.

    Args:
        data: Anything that `load_data` reads.
        estimator: `mle`, `twonn`, `gride`, an estimator object, or a function of an array.
        preset: `fondue_paper`, for that paper's settings of `mle`.
        max_samples: The most rows to use. They are drawn at random.
        seed: Seeds the draw.
        scales: Whether to add GRIDE's estimate with 2, 4, 8 and so on to 256 neighbours.
        progress: Told what was read, and which device does the work.
    """
    request = Request(preset=preset, max_samples=max_samples, seed=seed)
    reach = MOST_NEIGHBORS if scales else CHECKED_NEIGHBORS * is_named(estimator)
    result = _measure(data, estimator, request, reach, progress or Progress())
    doubt = advice(result.scales or (), result.dimension)
    return dataclasses.replace(result, advice=doubt, scales=result.scales if scales else None)


def _measure(
    data: Any, estimator: EstimatorLike, request: Request, reach: int, progress: Progress
) -> DimensionResult:
    settings = (request | estimator_request(estimator)).resolve("dimension")
    estimate = make_estimator(estimator, settings, reach)
    with collect_warnings() as warnings:
        dataset = load_data(data, progress=progress)
        sample = dataset.whole().sample(settings.general.max_samples, settings.seed)
        drawn = len(sample.rows)
        if dataset.is_image and not settings.general.preset:
            sample = Part(dataset, without_copies(sample))
        is_ours = is_named(estimator) or hasattr(estimator, "neighbors_needed")
        size = len(sample.rows), math.prod(dataset.input_shape), max(reach, settings.estimator.k)
        is_dense = not isinstance(dataset.inputs, SparseRows)
        wants_gpu = is_ours and is_dense and exact.wants_device(settings.estimator.engine, *size)
        device = backend.describe_device(gpu=wants_gpu)
        progress.note(f"Read {dataset.describe()}{inputs.describe(dataset)}. Running on {device}.")
        if wants_gpu and (warning := backend.unused_gpu_warning()):
            warn(warning, RunWarning)
        result = estimate(inputs.points_of(sample)).result
    copies = result.n_duplicates + drawn - len(sample.rows)
    return dataclasses.replace(result, n_duplicates=copies, warnings=tuple(warnings), device=device)


def dimension_of(representation: np.ndarray, estimate: Callable[[np.ndarray], Estimate]) -> float:
    """Return the dimension of a network's outputs, or 0 if they are only a few points."""
    try:
        return estimate(representation).result.dimension
    except TooFewPointsError:
        return 0.0
