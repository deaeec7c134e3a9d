"""Estimates a dimension by finding manifolds of known dimension whose neighbourhoods look the same.

`calibration.npy` holds the dimension and the signature of 24,000 random manifolds. The
data's signature is looked up there, and a plane through the nearest references gives the estimate
(approximate Bayesian computation with a regression, after Beaumont, Zhang and Balding, 2002). How
far those references lie from the plane gives its error, which therefore includes the bias that
edges, bends and noise may leave.
"""

import functools
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fondue_tf.dimension import formulas
from fondue_tf.dimension.formulas import Reading
from fondue_tf.dimension.local import find_parts
from fondue_tf.dimension.neighbors import Neighbors
from fondue_tf.dimension.pairs import smallest
from fondue_tf.dimension.signature import NEIGHBORS, SHAPES, signature
from fondue_tf.errors import DataError

TABLE = Path(__file__).with_name("calibration.npy")

# These were chosen by the error on references that were left out of the table.
_ALIKE = 300  # The references that the plane goes through.
_RIDGE = 3e-4
# Rounds of reweighting, which move the fit from least squares towards least absolute error.
_REWEIGHTINGS = 3

_COVERED = 0.95  # The share of the nearest references that lie within two standard errors.
# The smallest relative error. It is needed since the nearest references may all have the same
# dimension, and so no spread.
_LEAST_ERROR = 0.01

# One neighbourhood's shape is measured for this many rows. More shapes steady the estimate of mixed
# data, and cost little beside a large neighbour search.
_ROWS_PER_SHAPE = 20
_MOST_SHAPES = 1_000

# The sizes of the subsamples that give coarser scales. Among fewer rows the neighbours are further
# apart, so noise matters less and curvature matters more.
_FEWER_ROWS = (400, 100)
_SURE = 0.05  # An estimate with a smaller relative error needs no other scale.
# A coarser scale is used if its relative error is below this share of the finer scale's.
_SURER = 2 / 3
# Its relative error must also be below this, since one very uncertain estimate is no better than
# another.
_UNSURE = 0.2


class _Table(NamedTuple):
    """The reference manifolds. `places` are their standardised signatures: (s − centre) / unit."""

    log_dimensions: np.ndarray
    places: np.ndarray
    norms: np.ndarray
    centre: np.ndarray
    unit: np.ndarray


def calibrated(neighbors: Neighbors, queries: np.ndarray, seed: int) -> Reading:
    """Estimate the dimension around the points at some positions.

    Every reference has one dimension throughout. So if the positions are all of the data and that
    has parts of different dimensions, each part is looked up alone, and their mean is returned.
    """
    if not neighbors.is_euclidean:
        raise DataError(
            "The calibration holds only for Euclidean distances, and these are not. Use "
            "`estimator=mle`."
        )
    of_part = functools.partial(_of_part, seed=seed)
    parts = find_parts(neighbors, of_part) if len(queries) == len(neighbors.rows) else None
    if parts is None or not parts.readings:
        return of_part(neighbors, queries)
    dimensions = np.array([each.dimension for each in parts.readings])
    errors = np.array([each.standard_error for each in parts.readings])
    mean = float(parts.shares @ dimensions)
    error = math.sqrt(parts.shares @ (errors**2 + (dimensions - mean) ** 2))
    plain, _ = formulas.mle(np.log(neighbors.distances[:, :NEIGHBORS]))
    return Reading(mean, error, mle=plain)


def _of_part(neighbors: Neighbors, queries: np.ndarray, seed: int) -> Reading:
    """Estimate one dimension for some points, at a coarser scale if noise inflates it."""
    queries = np.random.default_rng(seed).permutation(queries)
    log_distances = np.log(neighbors.distances[queries, :NEIGHBORS])
    plain, _ = formulas.mle(log_distances)
    centres = queries[: max(SHAPES, min(len(queries) // _ROWS_PER_SHAPE, _MOST_SHAPES))]
    groups = np.column_stack([centres, neighbors.indices[centres, :NEIGHBORS]])
    best = _read(len(queries), log_distances, neighbors.among(groups))

    # Edges make the MLE read low, and noise makes it read high. Without a sign of noise a coarser
    # scale could only lose something, such as the width of a ribbon.
    counts = [count for count in _FEWER_ROWS if 2 * count <= len(queries)]
    if counts and best.dimension < plain and best.relative_error > _SURE:
        (squared,) = neighbors.among(queries[None, : counts[0]])
        for count in counts:
            coarse = _read_all_pairs(squared[:count, :count])
            is_surer = coarse.relative_error < min(_SURER * best.relative_error, _UNSURE)
            if is_surer and coarse.dimension < best.dimension:
                best = coarse
    dimension = min(best.dimension, float(neighbors.most_dimensions))
    # At this cap, two standard errors already span every possible answer.
    error = min(best.standard_error, neighbors.most_dimensions / 2)
    return Reading(dimension, error, best.scale_rows, plain)


def look_up(found: np.ndarray) -> tuple[float, float]:
    """Return the dimension that goes with a signature, and its standard error."""
    table = _table()
    place = ((found - table.centre) / table.unit).astype(np.float32)
    squared = table.norms - table.places @ (2 * place) + place @ place
    alike = np.argpartition(squared, _ALIKE)[:_ALIKE]
    closeness = (1 - squared[alike] / squared[alike].max()) ** 2
    design = np.column_stack([np.ones(_ALIKE), table.places[alike] - place])
    targets = table.log_dimensions[alike]

    penalty = np.diag([0] + [_RIDGE] * len(place))
    weights = closeness
    for _ in range(_REWEIGHTINGS):
        weighted = design.T * weights
        influence = np.linalg.solve(weighted @ design + penalty, weighted)
        misses = np.abs(targets - design @ (influence @ targets))
        usual = np.average(misses, weights=closeness) + _LEAST_ERROR / 100
        weights = closeness / np.maximum(1, misses / usual)

    # Each reference pulls the plane towards itself, so divide by 1 − leverage to get leave-one-out
    # residuals. `widening` adds the plane's own error, which grows with the distance from the
    # references.
    misses /= 1 - np.einsum("ij,ji->i", design, influence)
    widening = math.sqrt(1 + influence[0] @ influence[0])
    spread = np.quantile(misses, _COVERED, weights=closeness, method="inverted_cdf") / 2
    dimension = max(math.exp(influence[0] @ targets), 1.0)
    # The plane may fit references of dimension 2 and 3 exactly, yet an estimate of 2.5 could be
    # either. So the error is at least the smallest standard deviation that whole numbers with this
    # mean can have.
    fraction = dimension % 1
    between = math.sqrt(fraction * (1 - fraction))
    return dimension, max(dimension * float(spread) * widening, between, dimension * _LEAST_ERROR)


def _read(n_rows: int, log_distances: np.ndarray, shapes: np.ndarray) -> Reading:
    return Reading(*look_up(signature(n_rows, log_distances, shapes)), scale_rows=n_rows)


def _read_all_pairs(squared: np.ndarray) -> Reading:
    """Estimate the dimension of a few points from all their squared distances."""
    groups = smallest(squared, NEIGHBORS + 1)  # Each point is its own nearest.
    nearest = np.take_along_axis(squared, groups[:, 1:], axis=1)
    log_distances = np.log(np.maximum(nearest, np.finfo(float).eps * squared.mean())) / 2
    shapes = squared[groups[:SHAPES, :, None], groups[:SHAPES, None, :]]
    return _read(len(squared), log_distances, shapes)


@functools.cache
def _table() -> _Table:
    rows = np.load(TABLE).astype(np.float32)
    signatures = rows[:, 1:]
    centre = signatures.mean(axis=0)
    unit = signatures.std(axis=0)
    places = (signatures - centre) / unit
    return _Table(np.log(rows[:, 0], dtype=float), places, np.vecdot(places, places), centre, unit)
