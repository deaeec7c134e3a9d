"""Divides the rows that `prune` may use into folds."""

from typing import NamedTuple

import numpy as np

from fondue_tf.datasets.dataset import Part
from fondue_tf.records.seeds import generator
from fondue_tf.training.early_stopping import split_validation

_MOST_ROWS = 20_000  # A few thousand steps would hardly see more.
_MOST_IMAGES = 200_000
_ENOUGH_HELD_OUT = 1_200
_FOLDS = 5
_CONTINUOUS = 50  # distinct values in a column


class Fold(NamedTuple):
    """Positions in the pool of rows."""

    training: np.ndarray
    validation: np.ndarray


def make_folds(training: Part, held_out: Part, seed: int) -> tuple[Part, list[Fold]]:
    """Return a pool of rows, and up to five folds of it. A source's test split is never used.

    The first fold holds out the rows that `train` does, so that `train` can go on from its model.
    """
    data = training.data
    rest, stopping = split_validation(training, seed)
    rest = rest.sample(_MOST_IMAGES if data.is_image else _MOST_ROWS, seed)
    others = generator(seed, "folds").permutation(rest.rows)
    if held_out.data is data:
        more = held_out.sample(max(len(stopping.rows), 1), seed).rows
    else:
        more, others = np.split(others, [len(stopping.rows)])
    first = np.concatenate([stopping.rows, more])
    pool = Part(data, np.sort(np.concatenate([first, others])))
    count = min(-(-_ENOUGH_HELD_OUT // len(first)), _FOLDS)
    parts = [first, *np.array_split(others, _FOLDS - 1)][:count]
    copies = _copies(pool)
    places = [np.searchsorted(pool.rows, np.sort(part)) for part in parts]
    return pool, [Fold(np.flatnonzero(~np.isin(copies, copies[each])), each) for each in places]


def _copies(pool: Part) -> np.ndarray:
    """Give rows that are copies of each other one number, so that none is on both sides of a fold.

    Rows of a few discrete values are equal by chance, and so is a row that many share.
    """
    own = np.arange(len(pool.rows))
    if pool.data.is_image or not isinstance(pool.data.inputs, np.ndarray):
        return own
    values = np.ascontiguousarray(pool.read())
    if not any(len(np.unique(column)) > _CONTINUOUS for column in values.T):
        return own
    rows = values.view(f"V{values[0].nbytes}").ravel()
    _, first, group, counts = np.unique(rows, True, True, True)
    return np.where(counts[group] <= max(len(own) // 100, 2), first[group], own)
