"""Algorithm 1 on the leading latents of one wide model. This method is ours, not the paper's."""

import functools
import math

from fondue_tf.records import SearchResult
from fondue_tf.search.fondue import gap, lengthening
from fondue_tf.search.fondue.trials import Trials
from fondue_tf.search.fondue.verdict import Outcome, has_learned
from fondue_tf.search.problem import Problem

_WIDTH = 3  # times the data's dimension
_LEAST_SPARE = 8
_NEAR = 0.85  # An answer above this part of the width may have been squeezed by it.


def first_width(data_dimension: float) -> int:
    """Return the size of the wide model, before any widening."""
    return math.ceil(max(_WIDTH * data_dimension, data_dimension + _LEAST_SPARE))


def search(problem: Problem) -> SearchResult:
    """Choose a size at each length of training, until the choice settles."""
    return lengthening.search(problem, _choose, _explain)


def _choose(trials: Trials, steps: int) -> Outcome:
    """Return the most latents, taken in order of mean KL, whose means and samples agree."""
    dimension, limit = trials.problem.data_dimension, trials.problem.max_dim
    width = max(trials.sizes, default=min(first_width(dimension), limit))
    while True:
        examine = functools.partial(trials.trial, steps=steps, model_dim=width)
        found = gap.run_algorithm_1(examine, dimension, width)
        fit = trials.fit(width, steps)
        # A model that has learned nothing passes at every size, however wide it is.
        if (found.answer or 0) <= _NEAR * width or width == limit or not has_learned(fit):
            return found._replace(fit=fit)
        trials.candidates.release(width)
        width = min(2 * width, limit)


def _explain(result: SearchResult) -> list[str]:
    rule, *rest = gap.explain(result)
    width = result.fit.latent_dim if result.fit else 0
    return [f"{rule} Each size is the leading latents of one model of {width}.", *rest]
