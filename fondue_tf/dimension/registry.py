"""Estimators by name, and one way to call any that a user passes."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.base import clone

from fondue_tf.dimension.base import Estimator
from fondue_tf.dimension.mle import MLE
from fondue_tf.dimension.points import Points
from fondue_tf.dimension.twonn import TwoNN
from fondue_tf.errors import ConfigError, DataError, check_choice
from fondue_tf.records import DimensionResult, EstimatorConfig
from fondue_tf.records.request import Request
from fondue_tf.records.settings import EstimatorSettings, Settings, custom

EstimatorLike: TypeAlias = str | EstimatorConfig | Estimator | Callable[[np.ndarray], float]

ESTIMATORS: dict[str, Callable[[EstimatorSettings, int], Estimator]] = {
    "mle": lambda settings, seed: MLE(
        settings.k,
        average=settings.average,
        correction=settings.correction,
        anchor_fraction=settings.anchor_fraction,
        repeats=settings.repeats,
        seed=seed,
    ),
    "twonn": lambda settings, seed: TwoNN(),
}


class Estimate(NamedTuple):
    """An estimate, and the distinct rows behind it."""

    result: DimensionResult
    rows: np.ndarray


def estimator_request(estimator: EstimatorLike | None) -> Request:
    """Return the settings that an `estimator` argument gives."""
    if estimator is None or isinstance(estimator, str):
        return Request(estimator=estimator)
    if isinstance(estimator, EstimatorConfig):
        settings = estimator.given()
        if settings.get("estimator", "mle") != "mle" and len(settings) > 1:
            extra = ", ".join(f"`{name}`" for name in settings if name != "estimator")
            raise ConfigError(f"{extra}: only for the mle estimator, not {estimator.estimator}.")
        return Request(**settings)
    if not callable(estimator) and not hasattr(estimator, "fit"):
        raise ConfigError(
            f"estimator must be one of {', '.join(ESTIMATORS)}, an estimator object, or a function "
            f"from an array to a number; got {estimator!r}."
        )
    return Request(estimator=custom(estimator))


def make_estimator(
    estimator: EstimatorLike | None, settings: Settings | None = None
) -> Callable[[np.ndarray], Estimate]:
    """Return the user's own estimator, or the one that the argument and the settings describe."""
    settings = settings or estimator_request(estimator).resolve("dimension")
    name, chosen = settings.estimator.estimator, estimator
    if estimator is None or isinstance(estimator, str | EstimatorConfig):
        check_choice("estimator", name, ESTIMATORS)
        chosen = ESTIMATORS[name](settings.estimator, settings.seed)
    if isinstance(chosen, Estimator):
        chosen.neighbors_needed()
    return lambda data: _estimate(chosen, name, data)


def _estimate(estimator: Any, name: str, data: np.ndarray) -> Estimate:
    matrix = data.reshape(len(data), -1)
    if isinstance(estimator, Estimator):
        fitted = clone(estimator).fit(matrix)
        rows, dimension, error = fitted.rows_, fitted.dimension_, fitted.standard_error_
    else:
        # As floats, since differences of unsigned integers wrap around.
        floats = matrix.astype(np.result_type(matrix, np.float32), copy=False)
        if hasattr(estimator, "fit"):  # such as scikit-dimension's, which duplicates would break
            rows = Points(matrix).rows
            dimension = clone(estimator, safe=False).fit(floats[rows]).dimension_
        else:
            rows, dimension = np.arange(len(matrix)), estimator(floats)
        dimension, error = float(dimension), None
    if not math.isfinite(dimension):
        raise DataError(f"The estimator {name} returned {dimension}. Try mle or twonn.")
    n_duplicates = len(matrix) - len(rows)
    return Estimate(
        DimensionResult(dimension, error, len(rows), matrix.shape[1], n_duplicates, name), rows
    )
