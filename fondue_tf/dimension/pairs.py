"""Works on the matrices of distances among the points of small groups."""

from collections.abc import Callable

import numpy as np

from fondue_tf.data.blocks import chunks

_GATHERED_VALUES = 2**18  # Coordinates gathered at a time: few enough to stay in the CPU's cache.


def among(take: Callable[[np.ndarray], np.ndarray], groups: np.ndarray, width: int) -> np.ndarray:
    """Measure the squared distances within groups of points.

    Args:
        take: Gives the coordinates of the points at some positions, as a new float64 array.
        groups: (groups, members) positions.
        width: The number of coordinates.
    """
    size = groups.shape[1]
    products = np.empty((len(groups), size, size))
    for part in chunks(len(groups), size * width, _GATHERED_VALUES):
        offsets = take(groups[part].ravel()).reshape(len(groups[part]), size, -1)
        offsets -= offsets[:, :1].copy()  # An origin within the group keeps the rounding small.
        products[part] = offsets @ offsets.mT
    return squared_distances(products)


def squared_distances(products: np.ndarray) -> np.ndarray:
    """Turn the products among points, in the last two axes, into their squared distances."""
    norms = np.diagonal(products, axis1=-2, axis2=-1)
    return np.maximum(norms[..., :, None] + norms[..., None, :] - 2 * products, 0)


def gram_matrices(squared: np.ndarray) -> np.ndarray:
    """Turn squared distances into the products of centred points, as classical scaling does."""
    centred = squared - squared.mean(axis=-1, keepdims=True)
    return (centred.mean(axis=-2, keepdims=True) - centred) / 2


def smallest(values: np.ndarray, count: int) -> np.ndarray:
    """Find the places of the `count` smallest values of each row, in order."""
    places = np.argpartition(values, count - 1, axis=1)[:, :count]
    order = np.argsort(np.take_along_axis(values, places, axis=1), axis=1)
    return np.take_along_axis(places, order, axis=1)
