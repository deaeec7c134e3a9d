"""Relates a table's columns to its latents, and finds the axes on which that is easy to read."""

import numpy as np

from fondue_tf.data.dataset import Part
from fondue_tf.evaluation.factors import varimax
from fondue_tf.preprocessing import Schema


def linear_view(part: Part, fitted: Schema) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows as a linear method would read them, and the column of each value.

    Values are standardised and a missing one is 0. The covariates' effects are taken out.
    """
    batch = fitted.batch(part)
    values, owners, shares = fitted.linear(batch)
    values = values if batch.mask is None else np.where(batch.mask[:, owners], values, shares)
    values = values - values.mean(axis=0)
    if batch.covariates is not None:
        values -= batch.covariates @ np.linalg.lstsq(batch.covariates, values, 1e-4)[0]
    # Over the roots of their shares, the levels of a category are uncorrelated with unit variance.
    spread = np.where(shares > 0, np.sqrt(shares), values.std(axis=0))
    return (values / np.maximum(spread, 1e-4)).astype(np.float32), owners


def loadings(values: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Return the correlation of each standardised value with each factor, from the latents' means.

    A mean varies less than its factor, by just as much as it misses, so no correction is needed.
    """
    return values.T.astype(float) @ (means - means.mean(axis=0)) / len(values)


def readable_rotation(found: np.ndarray, major: int) -> np.ndarray:
    """Return the rotation of the latents that ties each column to as few as can be.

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
    # Of loadings that are nearly as large, the first decides, so that two seeds agree.
    deciding = np.argmax(np.abs(turned) >= 0.8 * np.abs(turned).max(axis=0), axis=0)
    return rotation * np.where(np.diag(turned[deciding]) < 0, -1, 1)


def by_column(found: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Return one row of loadings for each column. A category's have no sign."""
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    sizes = np.sqrt(np.add.reduceat(np.square(found), starts)).clip(max=1)
    return np.where(np.bincount(owners)[:, None] > 1, sizes, found[starts])
