"""The terms of the loss on some rows."""

from typing import NamedTuple

import numpy as np
from keras import ops

from fondue_tf.datasets.dataset import Part
from fondue_tf.models import VAE, batching
from fondue_tf.records.seeds import generator


class LossTerms(NamedTuple):
    """Means over the rows, in nats."""

    reconstruction: float
    kl: float

    @property
    def loss(self) -> float:
        """The negative ELBO: no β weighs the KL."""
        return self.reconstruction + self.kl


def loss_terms(model: VAE, part: Part, seed: int) -> LossTerms:
    """Estimate the terms with one sample of z for each row."""
    rng = generator(seed, "loss")
    totals = np.zeros(2)
    for batch in batching.batches(part, model.datum_shape, model.preprocessing):
        outputs = model(batch, noise=model.draw_noise(rng, len(batch)))
        terms = [ops.convert_to_numpy(outputs[name]) for name in LossTerms._fields]
        with np.errstate(invalid="ignore"):  # A diverged model may give infinities of both signs.
            totals += np.sum(terms, axis=1, dtype=np.float64)
    return LossTerms(*(totals / len(part.rows)).tolist())
