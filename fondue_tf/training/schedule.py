"""The rows of each step of a training, which depend on the seed and the step alone."""

import numpy as np

from fondue_tf.records.seeds import generator


class Schedule:
    """Says which rows each step sees.

    Every epoch visits every row, in an order of its own. Its last batch is filled up from its
    first rows, so that all batches have one shape and the step compiles once.
    """

    def __init__(self, rows: np.ndarray, batch_size: int, seed: int) -> None:
        self._rows, self._seed = rows, seed
        self.batch_size = batch_size
        self.steps_per_epoch = -(-len(rows) // self.batch_size)
        self._epoch, self._order = -1, np.empty(0)

    def batches(self, start: int, stop: int) -> np.ndarray:
        """Return the rows of each of these steps, sorted, since a mapped file reads fastest so."""
        parts = [np.empty((0, self.batch_size), self._rows.dtype)]
        while start < stop:
            epoch, position = divmod(start, self.steps_per_epoch)
            if epoch != self._epoch:
                shuffled = generator(self._seed, "order", epoch).permutation(self._rows)
                self._epoch = epoch
                self._order = np.resize(shuffled, (self.steps_per_epoch, self.batch_size))
            parts.append(self._order[position : position + stop - start])
            start += len(parts[-1])
        return np.sort(np.concatenate(parts), axis=1)
