"""Algorithms 1 and 2 of "FONDUE: an algorithm to automatically find the dimensionality of the
latent representations of variational autoencoders"."""

import functools
import math
from collections.abc import Callable


def fondue(passes: Callable[[int], bool], data_dimension: float, max_dim: int) -> int:
    """The largest latent size that passes, or 0 if none does.

    `passes(p)` is line 9's test, IDE_z − IDE_μ ≤ threshold, for a model of p latents. The answer
    is the largest only if every size below a passing one passes too: the paper's Axiom 1.

    The paper's version doubles for ever when every size passes. This one stops at `max_dim`.

    >>> fondue(lambda p: p <= 39, data_dimension=22, max_dim=1024)
    39
    """
    get_mem = functools.cache(passes)  # Algorithm 2
    lower, upper = 0, max_dim
    p = min(max(math.floor(data_dimension), 1), max_dim)
    while p != lower:
        if get_mem(p):
            lower = p
            p = min(p * 2, upper)
        else:
            upper = p
            p = (lower + upper) // 2
    return p
