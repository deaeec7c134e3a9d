"""What a method found at one length of training, before any verdict."""

from typing import NamedTuple

import numpy as np

from fondue_tf.dimension import latent_statistics
from fondue_tf.records import Fit, Trial


class Outcome(NamedTuple):
    """A method's finding.

    Attributes:
        answer: The size it arrived at, or None.
        trials: Each size examined, in order. The last has no gap if its model diverged.
        at_limit: Whether the answer may lie beyond the sizes that were allowed.
        fit: The model behind the answer, unless the models are the user's own.
        doubt: Why the method can't answer although its model has learned, if that is so.
    """

    answer: int | None
    trials: tuple[Trial, ...]
    at_limit: bool = False
    fit: Fit | None = None
    doubt: str | None = None

    @property
    def diverged(self) -> bool:
        return self.trials[-1].gap is None


def fit_of_posteriors(mean: np.ndarray, variance: np.ndarray) -> Fit:
    """Describe a model's latents, from the means and variances of some rows' posteriors."""
    kl = latent_statistics.latent_kl(mean, variance)
    in_use, types = (
        latent_statistics.informative_dim(kl),
        latent_statistics.variable_types(variance),
    )
    return Fit(len(kl), 0, None, in_use, tuple(kl.tolist()), types)
