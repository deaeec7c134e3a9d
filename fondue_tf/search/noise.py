"""Warns when a method that compares dimensions is about to count a table's own noise as factors."""

import numpy as np

from fondue_tf.datasets.dataset import Part
from fondue_tf.datasets.preprocessing import Preprocessing
from fondue_tf.datasets.preprocessing.factors import fit_factors
from fondue_tf.datasets.preprocessing.schema import Schema, dense_sample
from fondue_tf.datasets.preprocessing.tables import TableScaling
from fondue_tf.errors import warn
from fondue_tf.evaluation.loadings import linear_view
from fondue_tf.records.settings import Settings

_ROWS = 2_000
_FACTORS = 48
_MOSTLY = 0.4  # Noise of this variance is well above the fixed 0.25, so it earns latents.


def warn_if_noise_counts(part: Part, fitted: Preprocessing, settings: Settings) -> None:
    """Warn if the model learns its noise, or if shared factors leave much variance unexplained."""
    if isinstance(fitted, Schema):
        warn(
            "With a learned noise, spare latents share factors and never go idle, so the method "
            f"{settings.search.method} reads high. --method=prune is made for this likelihood."
        )
    if not isinstance(fitted, TableScaling):
        return
    values = linear_view(dense_sample(part, _ROWS), fitted)[0]
    values = values[:, values.any(axis=0)]
    share = float(np.mean(fit_factors(values, _FACTORS, np.zeros(values.shape[1])).noise))
    if share > _MOSTLY:
        warn(
            f"About {min(share, 1):.0%} of this table's variance is each column's own noise, which "
            f"the method {settings.search.method} counts as factors, so its answer may be far too "
            "high. --method=prune learns the noise."
        )
