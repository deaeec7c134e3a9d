"""FONDUE's answer from the wide model of another method, to stand beside that method's own."""

from typing import Any

import numpy as np

from fondue_tf.errors import DataError
from fondue_tf.records.seeds import generator
from fondue_tf.search.fondue import gap
from fondue_tf.search.fondue.verdict import verdict
from fondue_tf.search.problem import Problem
from fondue_tf.training.measuring import Measured


def fondue_fields(problem: Problem, on: Measured, width: int, dimension: float) -> dict[str, Any]:
    """Return `fondue_dim` and its evidence.

    Args:
        problem: The search.
        on: The latents that are on. The others are passive: their posterior is the prior.
        width: How many there are in all.
        dimension: The data's, on the same rows.
    """
    max_gap = problem.settings.search.threshold * dimension
    shape = len(on.mean), width - on.mean.shape[1]
    passive = np.zeros(shape), np.ones(shape), generator(0, "passive").normal(size=shape)
    mean, variance, sampled = map(
        np.hstack, zip((on.mean, on.variance, on.sampled[0]), passive, strict=True)
    )
    try:
        found = gap.on_leading_latents(
            mean, variance, sampled, problem.estimate, dimension, max_gap
        )
    except DataError:  # There are too few distinct rows to tell.
        return {}
    answer = found.answer if verdict(found, None, False)[0] == "ok" else None
    return {"fondue_dim": answer, "trials": found.trials, "max_gap": max_gap}
