"""Estimates the intrinsic dimension of any source."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fondue_tf import backend
from fondue_tf.data.dataset import Part
from fondue_tf.data.sampling import content_order
from fondue_tf.data.sparse import SparseRows
from fondue_tf.datasets import load_data
from fondue_tf.detection.image_copies import without_copies
from fondue_tf.dimension import doubts, exact, inputs, registry, signature
from fondue_tf.dimension.distance_tables import load_distances
from fondue_tf.dimension.formulas import Reading
from fondue_tf.dimension.local import Parts, find_parts, local_dimensions
from fondue_tf.dimension.metrics import METRICS, unit_rows
from fondue_tf.dimension.neighbors import neighbors_up_to
from fondue_tf.dimension.registry import Estimate, EstimatorLike, estimator_request
from fondue_tf.dimension.scales import CHECKED_NEIGHBORS, MOST_NEIGHBORS
from fondue_tf.errors import (
    ConfigError,
    RunWarning,
    TooFewPointsError,
    check_choice,
    collect_warnings,
    warn,
)
from fondue_tf.records import DimensionResult
from fondue_tf.records.limits import MAX_POINTS
from fondue_tf.records.progress import Progress
from fondue_tf.records.request import Request
from fondue_tf.records.settings import GeneralSettings, Settings

# Giving any of these, and no estimator, asks for the plain MLE.
_OF_MLE = ("preset", "k", "average", "correction", "anchor_fraction", "repeats")


def intrinsic_dimension(
    data: Any,
    *,
    estimator: EstimatorLike | None = None,
    metric: str = "euclidean",
    max_samples: int = GeneralSettings.max_samples,
    seed: int = 0,
) -> float:
    """Estimate the intrinsic dimension of data.

    Args:
        data: Anything that `load_data` reads. A bare array is taken as given, unscaled.
        estimator: `calibrated` (the default), `mle`, `twonn`, `gride`, an estimator object, or a
            function of an array.
        metric: `euclidean`, `cosine`, or `precomputed` if the data is a matrix of distances.
        max_samples: The most rows to use. They are drawn at random.
        seed: Seeds the draw.

    >>> angle = np.random.default_rng(0).uniform(0, 6, 500)
    >>> round(intrinsic_dimension(np.stack([np.cos(angle), np.sin(angle), angle], axis=1)))
    1
    """
    settings = _settings(estimator, Request(max_samples=max_samples, seed=seed))
    return _Measurement(estimator, settings, metric).of(data, Progress()).dimension


def estimate_dimension(
    data: Any,
    *,
    estimator: EstimatorLike | None = None,
    metric: str = "euclidean",
    preset: str | None = None,
    max_samples: int | None = None,
    seed: int = 0,
    scales: bool = False,
    local: bool = False,
    progress: Progress | None = None,
) -> DimensionResult:
    """Do as `intrinsic_dimension` does, and return the estimate with its error and evidence.

    The result's `advice` says if the estimate depends on the scale, as it does on noisy data, or if
    the data has parts of different dimensions. With an estimator object or function, the scale is
    checked only if `scales` is set. With any estimator but the calibrated one, parts are sought
    only if `local` is set.

    Args:
        data: Anything that `load_data` reads.
        estimator: As in `intrinsic_dimension`. With a preset, the default is `mle`.
        metric: `euclidean`, `cosine`, or `precomputed` if the data is a matrix of distances.
        preset: `fondue_paper`, for that paper's settings of `mle`.
        max_samples: The most rows to use, drawn at random: 10,000, or with `local` 200,000.
        seed: Seeds the draw.
        scales: Whether to add GRIDE's estimate with 2, 4, 8 and so on to 256 neighbours.
        local: Whether to add each row's own dimension.
        progress: Told what was read, and which device does the work.
    """
    if local and max_samples is None:
        max_samples = MAX_POINTS
    settings = _settings(estimator, Request(preset=preset, max_samples=max_samples, seed=seed))
    reach = MOST_NEIGHBORS if scales else CHECKED_NEIGHBORS * registry.is_named(estimator)
    finds_parts = local or settings.estimator.estimator == "calibrated"
    measurement = _Measurement(estimator, settings, metric, reach, finds_parts, local)
    result = measurement.of(data, progress or Progress())
    advice = doubts.advice(result)
    return dataclasses.replace(result, advice=advice, scales=result.scales if scales else None)


def _settings(estimator: EstimatorLike | None, request: Request) -> Settings:
    """Resolve the settings. Only here is the estimator by default the calibrated one."""
    request |= estimator_request(estimator)
    is_mle = any(name in request for name in _OF_MLE)
    return request.resolve(
        "dimension", defaults=Request(estimator="mle" if is_mle else "calibrated")
    )


@dataclasses.dataclass(frozen=True)
class _Measurement:
    """What is to be measured.

    Attributes:
        reach: If not 0, the result has `scales`, up to so many neighbours.
        finds_parts: Whether it has `parts`.
        lists_rows: Whether it also has `local` and `local_parts`.
    """

    estimator: EstimatorLike | None
    settings: Settings
    metric: str
    reach: int = 0
    finds_parts: bool = False
    lists_rows: bool = False

    def of(self, data: Any, progress: Progress) -> DimensionResult:
        """Read the data, draw a sample of it, and measure that."""
        check_choice("metric", self.metric, METRICS)
        formula = registry.formula_of(self.estimator, self.settings)
        if formula is None and (self.lists_rows or self.metric == "precomputed"):
            raise ConfigError(
                "Local dimensions and a matrix of distances need an estimator that works from our "
                f"neighbour search: {', '.join(registry.ESTIMATORS)}, or one of their classes."
            )
        general = self.settings.general
        with collect_warnings() as warnings:
            load: Callable = load_distances if self.metric == "precomputed" else load_data
            dataset = load(data, progress=progress)
            sample = dataset.whole().sample(general.max_samples, general.seed)
            drawn = len(sample.rows)
            if self.lists_rows and drawn < len(dataset):
                warn(f"Only the {drawn:,} rows that were drawn have a dimension of their own.")
            if dataset.is_image and not general.preset:
                sample = Part(dataset, without_copies(sample))
            wants_gpu = formula is not None and self._wants_gpu(sample)
            device = backend.describe_device(gpu=wants_gpu)
            treatment = inputs.describe(dataset, self.metric)
            progress.note(f"Read {dataset.describe()}{treatment}. Running on {device}.")
            if wants_gpu and (warning := backend.unused_gpu_warning()):
                warn(warning, RunWarning)
            result = self._by_formula(formula, sample) if formula else self._by_plug_in(sample)
        return dataclasses.replace(
            result,
            n_duplicates=result.n_duplicates + drawn - len(sample.rows),
            warnings=tuple(warnings),
            device=device,
            metric=self.metric,
        )

    def _wants_gpu(self, sample: Part) -> bool:
        if isinstance(sample.data.inputs, SparseRows) or self.metric == "precomputed":
            return False
        own = self.settings.estimator
        width = math.prod(sample.data.input_shape)
        return exact.wants_device(own.engine, len(sample.rows), width, max(self.reach, own.k))

    def _by_plug_in(self, sample: Part) -> DimensionResult:
        points = inputs.points_of(sample, self.metric)
        estimate = registry.make_estimator(self.estimator, self.settings, self.reach)
        return estimate(unit_rows(points) if self.metric == "cosine" else points).result

    def _by_formula(self, formula: registry.Formula, sample: Part) -> DimensionResult:
        own = self.settings.estimator
        least = max(formula.k, signature.NEIGHBORS) if self.finds_parts else formula.k
        points = inputs.points_of(sample, self.metric)
        if sample.data.is_image and own.estimator == "calibrated":
            # The estimator samples by position, so sort the images to get the same result in any
            # order.
            order = content_order(points)
            points, sample = points[order], Part(sample.data, sample.rows[order])
        found = neighbors_up_to(points, least, max(least, self.reach), own.engine, self.metric)
        name = own.estimator
        if (
            not found.is_euclidean
            and name == "calibrated"
            and "estimator" not in self.settings.given
        ):
            warn("The calibration needs Euclidean distances, so this is the plain MLE.")
            name = "mle"
            formula = registry.ESTIMATORS[name](own, self.settings.seed)
        result = registry.result_of(formula, name, found, self.reach)
        if not self.finds_parts:
            return result
        parts = find_parts(found, formula.estimate)
        whole = Reading(result.dimension, result.standard_error or 0.0)
        parts = parts._replace(readings=parts.readings or [whole])
        result = dataclasses.replace(result, parts=_listed(parts))
        if not self.lists_rows:
            return result
        dimensions = np.full(len(sample.data), np.nan)
        dimensions[sample.rows] = local_dimensions(parts)[found.owners]
        labels = np.full(len(sample.data), -1)
        labels[sample.rows] = parts.labels[found.owners]
        return dataclasses.replace(result, local=dimensions, local_parts=labels)


def _listed(parts: Parts) -> tuple[dict[str, float], ...]:
    return tuple(
        {"dimension": each.dimension, "standard_error": each.standard_error, "share": float(share)}
        for each, share in zip(parts.readings, parts.shares, strict=True)
    )


def dimension_of(representation: np.ndarray, estimate: Callable[[np.ndarray], Estimate]) -> float:
    """Return the dimension of a network's outputs, or 0 if they are only a few points."""
    try:
        return estimate(representation).result.dimension
    except TooFewPointsError:
        return 0.0
