"""The batches of a training, as a function of the seed and the step alone."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fondue_tf.records.seeds import generator


def length(settings: Mapping[str, Any], n_rows: int) -> int:
    """The steps that the settings ask for, as `steps` or as `epochs`."""
    return settings.get("steps") or settings["epochs"] * math.ceil(n_rows / settings["batch_size"])


class Schedule:
    """Which rows each step sees.

    Every epoch visits every row, in an order of its own. Its last batch is filled up from its
    first rows, so that all batches have one shape and the step compiles once.
    """

    def __init__(self, rows: np.ndarray, batch_size: int, seed: int) -> None:
        self._rows, self._seed = rows, seed
        self.batch_size = min(batch_size, len(rows))
        self.steps_per_epoch = math.ceil(len(rows) / self.batch_size)

    def batches(self, start: int, stop: int) -> Iterator[np.ndarray]:
        """The rows of each of these steps, sorted, as a mapped file reads fastest."""
        order = None
        for step in range(start, stop):
            epoch, position = divmod(step, self.steps_per_epoch)
            if order is None or position == 0:
                shuffled = generator(self._seed, "order", epoch).permutation(self._rows)
                order = np.resize(shuffled, (self.steps_per_epoch, self.batch_size))
            yield np.sort(order[position])
