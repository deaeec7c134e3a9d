"""Divides the rows that `prune` may use into folds."""

import hashlib
from typing import NamedTuple

import numpy as np

from fondue_tf.datasets.blocks import blocks
from fondue_tf.datasets.dataset import Part
from fondue_tf.datasets.preprocessing.schema import dense_sample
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
    if not any(len(np.unique(x)) > _CONTINUOUS for x in dense_sample(pool, 2_000).read().T):
        return own
    rows = (row for block in blocks(pool.data.inputs, pool.rows) for row in block)
    digests = [hashlib.sha1(row.tobytes(), usedforsecurity=False).hexdigest() for row in rows]
    _, first, group, counts = np.unique(digests, True, True, True)
    return np.where(counts[group] <= max(len(own) // 100, 2), first[group], own)
