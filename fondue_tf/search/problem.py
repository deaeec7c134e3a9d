"""The input of a search method: the rows as one seed splits them, and a way to make models."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fondue_tf.data.dataset import Part
from fondue_tf.datasets import Dataset, load_for
from fondue_tf.datasets.splitting import Splitter
from fondue_tf.dimension.points import Points
from fondue_tf.dimension.registry import Estimate
from fondue_tf.records.limits import MAX_LATENTS
from fondue_tf.records.progress import Progress
from fondue_tf.records.seeds import derive_seed
from fondue_tf.records.settings import CUSTOM, Settings
from fondue_tf.runs import RunFolder
from fondue_tf.search.model_factory import ModelFactory

# The rows on which a loss is measured: enough to compare two models on the same rows.
_LOSS_ROWS = 2_000


def model_seed(seed: int, size: int) -> int:
    """Return a model's seed, which neither the order of trials nor a restart changes."""
    return derive_seed(seed, "candidate", size)


@dataclass(frozen=True)
class Problem:
    """One seed's search.

    Attributes:
        estimate_on: Other data on which to estimate dimensions, or None.
        callbacks: The user's Keras callbacks, which see every model that is trained.
    """

    settings: Settings
    folder: RunFolder
    progress: Progress
    splitter: Splitter
    models: ModelFactory
    estimate: Callable[[np.ndarray], Estimate]
    estimate_on: Dataset | None
    callbacks: Sequence[Any]

    @functools.cached_property
    def training(self) -> Part:
        return self.splitter.split()[0]

    @functools.cached_property
    def held_out(self) -> Part:
        """Some rows that no model trains on."""
        return self.splitter.split()[1].sample(_LOSS_ROWS, self.settings.seed)

    @functools.cached_property
    def sample(self) -> Part:
        """The rows on which to estimate dimensions."""
        other = (
            self.estimate_on
            and load_for(self.models.schema, self.estimate_on, allow_shift=True).whole()
        )
        return (other or self.training).sample(
            self.settings.general.max_samples, self.settings.seed
        )

    @functools.cached_property
    def seen(self) -> Part:
        """Some training rows, on which to tell whether a model is still learning."""
        rows = self.training if self.estimate_on else self.sample
        return rows.sample(_LOSS_ROWS, self.settings.seed)

    @functools.cached_property
    def _measured(self) -> tuple[float, Part]:
        values, rows = self.models.schema.apply(self.sample.read()), self.sample.rows
        # Copies of a row have one mean but different samples, which would skew FONDUE's gap, so
        # they are dropped. Our own estimators drop them, ignore scale, and are quicker on pixels
        # left as bytes. For a user's estimator, the copies are dropped and the pixels scaled here.
        if self.settings.estimator.estimator.startswith(CUSTOM):
            distinct = Points(values).rows
            values, rows = values[distinct], rows[distinct]
            values = values / np.float32(255) if values.dtype == np.uint8 else values
        measured, distinct = self.estimate(values)
        return measured.dimension, Part(self.sample.data, rows[distinct])

    @property
    def data_dimension(self) -> float:
        """The intrinsic dimension of the data, as the models see it."""
        return self._measured[0]

    @property
    def probed(self) -> Part:
        """The distinct rows that gave `data_dimension`. FONDUE compares their representations."""
        return self._measured[1]

    def model_seed(self, size: int) -> int:
        """Return the seed of this search's model of a size."""
        return model_seed(self.settings.seed, size)

    @property
    def max_dim(self) -> int:
        return self.settings.search.max_dim or MAX_LATENTS

    @property
    def max_gap(self) -> float:
        """The largest gap between the sampled and the mean dimension at which a size passes."""
        search, whole = self.settings.search, max(math.floor(self.data_dimension), 1)
        return search.threshold * (whole if search.truncate_dimension else self.data_dimension)
