"""Finds estimators by name, and gives one way to call any that a user passes.

An estimator that is given by name doesn't import scikit-learn, which takes longer than most
estimates do.
"""

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, Union

import numpy as np

from fondue_tf.dimension import formulas
from fondue_tf.dimension.neighbors import neighbors_up_to
from fondue_tf.dimension.points import Points
from fondue_tf.dimension.scales import by_scale
from fondue_tf.errors import ConfigError, DataError, check_choice, check_integer
from fondue_tf.records import DimensionResult, EstimatorConfig
from fondue_tf.records.request import Request
from fondue_tf.records.settings import EstimatorSettings, Settings, custom

if TYPE_CHECKING:
    from fondue_tf.dimension.base import Estimator

EstimatorLike: TypeAlias = Union[str, EstimatorConfig, "Estimator", Callable[[np.ndarray], float]]


class Formula(NamedTuple):
    """How many neighbours an estimator uses, and its function of their sorted log-distances."""

    k: int
    estimate: Callable[[np.ndarray], tuple[float, float]]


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
    return Formula(settings.k, estimate)


ESTIMATORS: dict[str, Callable[[EstimatorSettings, int], Formula]] = {
    "mle": _mle,
    "twonn": lambda settings, seed: Formula(2, formulas.twonn),
    "gride": lambda settings, seed: Formula(settings.k, formulas.gride),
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
    own: Any = estimator
    if is_named(estimator):
        check_choice("estimator", name, ESTIMATORS)
        formula = ESTIMATORS[name](settings.estimator, settings.seed)
    elif hasattr(estimator, "neighbors_needed"):
        formula = Formula(own.neighbors_needed(), own.estimate)
    else:
        return functools.partial(_by_plug_in, estimator, name, reach, engine)
    return functools.partial(_by_formula, formula, name, reach, engine)


def is_named(estimator: EstimatorLike | None) -> bool:
    """Say whether an `estimator` argument names one of ours, and isn't an object or a function."""
    return estimator is None or isinstance(estimator, str | EstimatorConfig)


def _by_formula(formula: Formula, name: str, reach: int, engine: str, data: Any) -> Estimate:
    found = neighbors_up_to(data, formula.k, max(formula.k, reach), engine)
    dimension, error = formula.estimate(np.log(found.distances[:, : formula.k]))
    _check_finite(dimension, name)
    counts = len(found.rows), found.n_features, found.n_duplicates
    scales = by_scale(found.distances[:, :reach]) if reach else None
    result = DimensionResult(dimension, error, *counts, name, scales=scales, engine=found.engine)
    return Estimate(result, found.rows)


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
