"""The held-out loss of the linear model at each size."""

import math

import numpy as np

from fondue_tf.records.searches import SizeLoss
from fondue_tf.search.linear.factor_model import Sample, likeliest_loadings, with_noise
from fondue_tf.search.pruning.choice import choose, interpolated

_FOLDS = 5
# The number of held-out rows after which another fold adds little.
_ENOUGH_ROWS = 1_200
# The most sizes below the answer that are measured. The others are interpolated.
_MOST_SIZES = 16


def loss_by_size(
    values: np.ndarray, answer: int, widest: int, rng: np.random.Generator
) -> tuple[tuple[SizeLoss, ...], int]:
    """Return the curve from `widest` down to 0, and the number of rows that were held out.

    Each fold is fitted once, at the answer's size. The other sizes reuse that fit's noise, and take
    the leading factors for it.
    """
    below = np.linspace(0, answer - 1, _MOST_SIZES).round().astype(int).tolist()
    sizes = sorted({*below, *range(answer, widest + 1)})
    folds = np.array_split(rng.permutation(len(values)), _FOLDS)
    losses = []
    for held_out in folds[: math.ceil(_ENOUGH_ROWS / len(folds[0]))]:
        sample = Sample(np.delete(values, held_out, axis=0))
        model, covariance = sample.fit(answer, sample.independent())
        loadings = likeliest_loadings(covariance, model.noise, widest)
        models = (with_noise(covariance, loadings[:, :size]) for size in sizes)
        losses.append([each.losses(values[held_out[:_ENOUGH_ROWS]]) for each in models])
    measured = np.hstack(losses)
    every = interpolated(sizes, measured)
    return choose(every, trained=sizes).curve, measured.shape[1]
