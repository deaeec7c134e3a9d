"""Algorithm 1 on the leading latents of one wide model. This method is ours, not the paper's."""

import functools
import math

from fondue_tf.search.candidates import Candidates
from fondue_tf.search.outcome import Outcome
from fondue_tf.search.probing import run_algorithm_1
from fondue_tf.search.verdict import has_learned

_WIDTH = 3  # times the data's dimension
_LEAST_SPARE = 8
_NEAR = 0.85  # An answer above this part of the width may have been squeezed by it.


def first_width(data_dimension: float) -> int:
    """The latents of the wide model, before any widening."""
    return math.ceil(max(_WIDTH * data_dimension, data_dimension + _LEAST_SPARE))


def search(candidates: Candidates, steps: int) -> Outcome:
    """The most latents, taken in order of mean KL, whose means and samples agree."""
    dimension, limit = candidates.problem.data_dimension, candidates.problem.max_dim
    width = max(candidates.sizes, default=min(first_width(dimension), limit))
    while True:
        examine = functools.partial(candidates.trial, steps=steps, model_dim=width)
        found = run_algorithm_1(examine, dimension, width)
        fit = candidates.fit(width, steps)
        # A model that has learned nothing passes at every size, however wide it is.
        if (found.answer or 0) <= _NEAR * width or width == limit or not has_learned(fit):
            return found._replace(fit=fit)
        candidates.release(width)
        width = min(2 * width, limit)
