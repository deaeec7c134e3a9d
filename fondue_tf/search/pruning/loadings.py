"""Computes the loadings of a table's columns, and the rotation that makes them easiest to read."""

from typing import Any, NamedTuple

import numpy as np

from fondue_tf.data.dataset import Part
from fondue_tf.preprocessing.factors import Factors
from fondue_tf.records.seeds import generator
from fondue_tf.search.linear.rotation import varimax


class View(NamedTuple):
    """Some rows as a linear method would read them.

    Attributes:
        values: The standardised inputs, with the covariates' effects taken out. A missing one is
            drawn given the rest of its row, which leaves the correlations as they are.
        owners: The column of each input.
        is_measured: True for a value that the table has, and False for one that was drawn.
    """

    values: np.ndarray
    owners: np.ndarray
    is_measured: np.ndarray


def linear_view(part: Part, schema: Any) -> View:
    """Return the `View` of some rows, for any kind of schema."""
    batch = schema.batch(part)
    values, owners, shares = schema.linear(batch)
    is_measured = np.ones(values.shape, bool) if batch.mask is None else batch.mask[:, owners] > 0
    if not is_measured.all():
        filler = Factors(np.array(schema.loadings), np.array(schema.noise))
        values = filler.fill(np.where(is_measured, values - shares, np.nan), generator(0, "gaps"))
    values = values - values.mean(axis=0)
    if batch.covariates is not None:
        values -= batch.covariates @ np.linalg.lstsq(batch.covariates, values, 1e-4)[0]
    # Divide each level of a category by the square root of its share of the rows. A linear method
    # then sees the levels as uncorrelated, with unit variance.
    spread = np.where(shares > 0, np.sqrt(shares), values.std(axis=0))
    return View((values / np.maximum(spread, 1e-4)).astype(np.float32), owners, is_measured)


def loadings(view: View, means: np.ndarray) -> np.ndarray:
    """Return the correlation of each input with each factor, in the rows where it was measured.

    The posterior means stand in for the factors, with no correction. An input has the same
    covariance with a factor's posterior mean as with the factor, whose variance is 1.
    """
    products = (view.values * view.is_measured).T.astype(float) @ (means - means.mean(axis=0))
    return products / np.maximum(view.is_measured.sum(axis=0), 1)[:, None]


def readable_rotation(found: np.ndarray, major: int) -> np.ndarray:
    """Return the rotation of the latents under which each column loads on as few as possible.

    The `major` principal directions are rotated apart from the rest, so that they stay first. In
    each group the latents are then ordered by the variance that they explain, and the largest
    loading of each is made positive.
    """
    axes = np.linalg.eigh(found.T @ found).eigenvectors[:, ::-1]
    groups = []
    for group in filter(np.size, np.split(axes, [major], axis=1)):
        turned = group @ varimax(found @ group)
        groups.append(turned[:, np.argsort(-np.square(found @ turned).sum(axis=0))])
    rotation = np.hstack(groups)
    turned = found @ rotation
    # Where several loadings are nearly the largest, the first of them sets the sign, so that two
    # seeds agree.
    deciding = np.argmax(np.abs(turned) >= 0.8 * np.abs(turned).max(axis=0), axis=0)
    return rotation * np.where(np.diag(turned[deciding]) < 0, -1, 1)


def by_column(found: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Return one row of loadings for each column.

    A category gets the root sum of squares of its levels' loadings, which has no sign.
    """
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    sizes = np.sqrt(np.add.reduceat(np.square(found), starts)).clip(max=1)
    return np.where(np.bincount(owners)[:, None] > 1, sizes, found[starts])
