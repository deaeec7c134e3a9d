"""The batches of a training, as a function of the seed and the step alone."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fondue_tf.records.seeds import generator


class Schedule:
    """Which rows each step sees.

    Every epoch visits every row, in an order of its own. Its last batch is filled up from its
    first rows, so that all batches have one shape and the step compiles once.
    """

    def __init__(self, rows: np.ndarray, settings: Mapping[str, Any], seed: int) -> None:
        self._rows, self._seed = rows, seed
        self.batch_size = min(settings["batch_size"], len(rows))
        self.steps_per_epoch = math.ceil(len(rows) / self.batch_size)
        self.steps = settings.get("steps") or settings["epochs"] * self.steps_per_epoch

    def batches(self, start: int = 0) -> Iterator[np.ndarray]:
        """The rows of each step from `start` on, sorted, as a mapped file reads fastest."""
        order = None
        for step in range(start, self.steps):
            epoch, position = divmod(step, self.steps_per_epoch)
            if order is None or position == 0:
                shuffled = generator(self._seed, "order", epoch).permutation(self._rows)
                order = np.resize(shuffled, (self.steps_per_epoch, self.batch_size))
            yield np.sort(order[position])
