"""Finds estimators by name, and gives one way to call any that a user passes.

An estimator that is given by name doesn't import scikit-learn, which takes longer than most
estimates do.
"""

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, Union

import numpy as np

from fondue_tf.dimension import calibration, formulas, signature
from fondue_tf.dimension.formulas import Reading
from fondue_tf.dimension.neighbors import Neighbors, neighbors_up_to
from fondue_tf.dimension.points import Points
from fondue_tf.dimension.scales import by_scale
from fondue_tf.errors import ConfigError, DataError, check_choice, check_integer
from fondue_tf.records import DimensionResult, EstimatorConfig
from fondue_tf.records.request import Request
from fondue_tf.records.settings import EstimatorSettings, Settings, custom

if TYPE_CHECKING:
    from fondue_tf.dimension.base import NeighborsEstimator

EstimatorLike: TypeAlias = Union[
    str, EstimatorConfig, "NeighborsEstimator", Callable[[np.ndarray], float]
]


class Formula(NamedTuple):
    """An estimator: how many neighbours it needs, and its function of (neighbours, queries)."""

    k: int
    estimate: Callable[[Neighbors, np.ndarray], Reading]


def _of_distances(k: int, function: Callable[[np.ndarray], tuple[float, float]]) -> Formula:
    """Make the formula for a function of the sorted log-distances to `k` neighbours."""

    def estimate(neighbors: Neighbors, queries: np.ndarray) -> Reading:
        return Reading(*function(np.log(neighbors.distances[queries, :k])))

    return Formula(k, estimate)


def _calibrated(settings: EstimatorSettings, seed: int) -> Formula:
    return Formula(signature.NEIGHBORS, functools.partial(calibration.calibrated, seed=seed))


def _mle(settings: EstimatorSettings, seed: int) -> Formula:
    check_choice("average", settings.average, formulas.AVERAGES)
    estimate = functools.partial(
        formulas.mle,
        average=settings.average,
        correction=check_integer("correction", settings.correction, 0, settings.k - 1),
        anchor_fraction=settings.anchor_fraction,
        repeats=settings.repeats,
        seed=seed,
    )
    return _of_distances(settings.k, estimate)


ESTIMATORS: dict[str, Callable[[EstimatorSettings, int], Formula]] = {
    "calibrated": _calibrated,
    "mle": _mle,
    "twonn": lambda settings, seed: _of_distances(2, formulas.twonn),
    "gride": lambda settings, seed: _of_distances(settings.k, formulas.gride),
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
        name = settings.get("estimator", "mle")
        allowed = ("estimator", "engine", "k") if name == "gride" else ("estimator", "engine")
        extra = [key for key in settings if key not in allowed]
        if extra and name != "mle" and name in ESTIMATORS:
            users = "mle and gride estimators" if extra == ["k"] else "mle estimator"
            listed = ", ".join(f"`{key}`" for key in extra)
            raise ConfigError(f"{listed}: only for the {users}, not {name}.")
        return Request(**settings)
    if not callable(estimator) and not hasattr(estimator, "fit"):
        raise ConfigError(
            f"estimator must be one of {', '.join(ESTIMATORS)}, an estimator object, or a function "
            f"from an array to a number; got {estimator!r}."
        )
    return Request(estimator=custom(estimator))


def make_estimator(
    estimator: EstimatorLike | None, settings: Settings | None = None, reach: int = 0
) -> Callable[[Any], Estimate]:
    """Return the user's own estimator, or the one that the argument and the settings describe.

    Args:
        estimator: A name, an `EstimatorConfig`, an object with `fit`, or a function.
        settings: The resolved settings of the command.
        reach: If not 0, each result has `scales`, up to so many neighbours if the rows allow.
    """
    settings = settings or estimator_request(estimator).resolve("dimension")
    name, engine = settings.estimator.estimator, settings.estimator.engine
    if formula := formula_of(estimator, settings):
        return functools.partial(_by_formula, formula, name, reach, engine)
    return functools.partial(_by_plug_in, estimator, name, reach, engine)


def formula_of(estimator: Any, settings: Settings) -> Formula | None:
    """Return an estimator's formula, or None if it doesn't work from our neighbour search."""
    if is_named(estimator):
        name = settings.estimator.estimator
        check_choice("estimator", name, ESTIMATORS)
        return ESTIMATORS[name](settings.estimator, settings.seed)
    if not hasattr(estimator, "neighbors_needed"):
        return None
    if hasattr(estimator, "from_neighbors"):
        return Formula(estimator.neighbors_needed(), estimator.from_neighbors)
    return _of_distances(estimator.neighbors_needed(), estimator.estimate)


def is_named(estimator: EstimatorLike | None) -> bool:
    """Say whether an `estimator` argument names one of ours, and isn't an object or a function."""
    return estimator is None or isinstance(estimator, str | EstimatorConfig)


def result_of(formula: Formula, name: str, found: Neighbors, reach: int) -> DimensionResult:
    """Apply a formula to all the points. `reach` is as in `make_estimator`."""
    reading = formula.estimate(found, np.arange(len(found.rows)))
    _check_finite(reading.dimension, name)
    return DimensionResult(
        dimension=reading.dimension,
        standard_error=reading.standard_error,
        n_samples=len(found.rows),
        n_features=found.n_features,
        n_duplicates=found.n_duplicates,
        estimator=name,
        scales=by_scale(found.distances[:, :reach]) if reach else None,
        engine=found.engine,
        mle=reading.mle,
        scale_rows=reading.scale_rows,
    )


def _by_formula(formula: Formula, name: str, reach: int, engine: str, data: Any) -> Estimate:
    found = neighbors_up_to(data, formula.k, max(formula.k, reach), engine)
    return Estimate(result_of(formula, name, found, reach), found.rows)


def _by_plug_in(estimator: Any, name: str, reach: int, engine: str, data: Any) -> Estimate:
    from sklearn.base import clone

    matrix = data.reshape(data.shape[0], -1)
    dense = matrix.toarray() if hasattr(matrix, "toarray") else matrix
    # As floats, since differences of unsigned integers wrap around.
    floats = dense.astype(np.result_type(dense, np.float32), copy=False)
    if hasattr(estimator, "fit"):  # such as scikit-dimension's, which duplicates would break
        rows = Points(dense).rows
        dimension = float(clone(estimator, safe=False).fit(floats[rows]).dimension_)
    else:
        rows, dimension = np.arange(len(dense)), float(estimator(floats))
    _check_finite(dimension, name)
    counts = len(rows), matrix.shape[1], matrix.shape[0] - len(rows)
    scales = by_scale(neighbors_up_to(matrix, 2, reach, engine).distances) if reach else None
    return Estimate(DimensionResult(dimension, None, *counts, name, scales=scales), rows)


def _check_finite(dimension: float, name: str) -> None:
    if not math.isfinite(dimension):
        raise DataError(f"The estimator {name} returned {dimension}. Try mle or twonn.")
