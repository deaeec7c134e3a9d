"""What a method is given: one seed's rows, the data's dimension, and a way to make models."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fondue_tf.datasets.dataset import Part
from fondue_tf.datasets.preprocessing import Preprocessing
from fondue_tf.datasets.preprocessing.schema import CountSchema, dense_sample
from fondue_tf.dimension.points import Points
from fondue_tf.dimension.registry import Estimate
from fondue_tf.errors import DataError
from fondue_tf.evaluation.loadings import linear_view
from fondue_tf.models import VAE
from fondue_tf.records.limits import MAX_LATENTS
from fondue_tf.records.progress import Progress
from fondue_tf.records.seeds import derive_seed
from fondue_tf.records.settings import CUSTOM, Settings
from fondue_tf.runs import RunFolder

LOSS_ROWS = 2_000  # enough to compare two losses on the same rows
_ROUGH_ROWS = 5_000


def model_seed(seed: int, size: int) -> int:
    """Return a model's seed, which neither the order of trials nor a restart changes."""
    return derive_seed(seed, "candidate", size)


@dataclass(frozen=True)
class Problem:
    """One seed's search.

    Attributes:
        make_model: From a latent size and a seed to an untrained model, adapted to the data.
        probed: The distinct rows whose representations are compared.
        seen: Some training rows, on which to tell whether a model is still learning.
        held_out: Some rows that no model trains on.
    """

    settings: Settings
    folder: RunFolder
    progress: Progress
    preprocessing: Preprocessing
    make_model: Callable[[int, int], VAE]
    estimate: Callable[[np.ndarray], Estimate]
    training: Part
    probed: Part
    seen: Part
    held_out: Part
    data_dimension: float

    def model_seed(self, size: int) -> int:
        """Return the seed of this search's model of a size."""
        return model_seed(self.settings.seed, size)

    @property
    def max_dim(self) -> int:
        return self.settings.search.max_dim or MAX_LATENTS

    @property
    def max_gap(self) -> float:
        """The largest gap that passes."""
        search, whole = self.settings.search, max(math.floor(self.data_dimension), 1)
        return search.threshold * (whole if search.truncate_dimension else self.data_dimension)


class DataDimension(NamedTuple):
    """The intrinsic dimension of what the models see, and the distinct rows behind it."""

    value: float
    rows: Part


def measure_dimension(
    sample: Part,
    fitted: Preprocessing,
    estimate: Callable[[np.ndarray], Estimate],
    settings: Settings,
    is_needed: bool,
) -> DataDimension:
    """Estimate the dimension of some rows, as the models see them.

    Where it isn't needed, fewer rows will do, and data with too many ties for an estimate has 0.
    """
    sample = sample if is_needed else dense_sample(sample, _ROUGH_ROWS)
    is_counts = isinstance(fitted, CountSchema)
    values = linear_view(sample, fitted)[0] if is_counts else fitted.apply(sample.read())
    rows = sample.rows
    # Copies of a row have one mean but different samples, so probing them would skew the gap.
    # Our own estimators drop copies and ignore scale, and are quicker on pixels left as bytes.
    if settings.estimator.estimator.startswith(CUSTOM):
        distinct = Points(values).rows
        values, rows = values[distinct], rows[distinct]
        values = values / np.float32(255) if values.dtype == np.uint8 else values
    try:
        measured, distinct = estimate(values)
    except DataError:
        if is_needed:
            raise
        return DataDimension(0.0, sample)
    return DataDimension(measured.dimension, Part(sample.data, rows[distinct]))
