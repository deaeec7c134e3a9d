"""What all the models of a search share: the rows, the data's dimension and the threshold."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fondue_tf.datasets import Dataset
from fondue_tf.datasets.dataset import Part
from fondue_tf.datasets.preprocessing import Preprocessing
from fondue_tf.dimension.points import Points
from fondue_tf.dimension.registry import Estimate
from fondue_tf.records.settings import CUSTOM

_LOSS_ROWS = 2_000  # enough to compare two losses on the same rows


@dataclass(frozen=True)
class Problem:
    """One seed's view of the data.

    Attributes:
        probed: The distinct rows whose representations are compared.
        seen: Some training rows, on which to tell whether a model is still learning.
        held_out: Some rows that no model trains on.
    """

    settings: Mapping[str, Any]
    preprocessing: Preprocessing
    estimate: Callable[[np.ndarray], Estimate]
    training: Part
    probed: Part
    seen: Part
    held_out: Part
    data_dimension: float

    @classmethod
    def pose(
        cls,
        split: tuple[Part, Part],
        estimate_on: Dataset | None,
        fitted: Preprocessing,
        estimate: Callable[[np.ndarray], Estimate],
        settings: Mapping[str, Any],
    ) -> "Problem":
        """Choose the rows, and estimate the dimension of what the models see."""
        (training, held_out), seed = split, settings["seed"]
        source = training if estimate_on is None else fitted.load(estimate_on).whole()
        sample = source.sample(settings["max_samples"], seed)
        values, rows = fitted.apply(sample.read()), sample.rows
        # Copies of a row have one mean but different samples, so probing them would skew the gap.
        # Our own estimators drop copies and ignore scale, and are quicker on pixels left as bytes.
        if settings["estimator"].startswith(CUSTOM):
            distinct = Points(values).rows
            values, rows = values[distinct], rows[distinct]
            values = values / np.float32(255) if values.dtype == np.uint8 else values
        measured, distinct = estimate(values)
        return cls(
            settings=settings,
            preprocessing=fitted,
            estimate=estimate,
            training=training,
            probed=Part(sample.data, rows[distinct]),
            seen=(sample if estimate_on is None else training).sample(_LOSS_ROWS, seed),
            held_out=held_out.sample(_LOSS_ROWS, seed),
            data_dimension=measured.dimension,
        )

    @property
    def max_dim(self) -> int:
        return self.settings["max_dim"]

    @property
    def max_gap(self) -> float:
        """The largest gap that passes."""
        whole = max(math.floor(self.data_dimension), 1)
        scale = whole if self.settings["truncate_dimension"] else self.data_dimension
        return self.settings["threshold"] * scale
