"""Makes the table of the calibrated estimator: `python -m experiments.dimension.table`.

A row is the dimension of one reference and its signature, and depends only on its number. The whole
table takes about ten minutes on one core.
"""

import numpy as np
from absl import app
from rich.progress import track

from experiments.dimension.references import reference
from fondue_tf.dimension.calibration import TABLE
from fondue_tf.dimension.pairs import smallest, squared_distances
from fondue_tf.dimension.signature import NEIGHBORS, SHAPES, signature

_REFERENCES = 24_000
_QUERIES = 1_000  # The points whose neighbours are found. More would hardly change a signature.
_BLOCKS = 15  # They are searched in so many blocks, whose distances stay in the cache.


def row(number: int) -> np.ndarray:
    """Return the dimension of a reference, followed by its signature."""
    points, dimension = reference(number)
    points = points - points.mean(axis=0)
    norms = np.vecdot(points, points)
    squared = []
    shapes: list[np.ndarray] = []
    # The package's search would find every point's neighbours, which takes five times as long.
    for block in np.array_split(np.arange(min(len(points), _QUERIES)), _BLOCKS):
        distances = -2 * points[block] @ points.T
        distances += norms
        if block[0] < SHAPES:
            shapes.extend(_shapes(points, block, distances))
        distances.partition(NEIGHBORS, axis=1)
        nearest = np.sort(distances[:, : NEIGHBORS + 1], axis=1)
        squared.append(nearest[:, 1:] - nearest[:, :1])
    # Rounding can bring the closest of pairs to zero.
    least = np.finfo(float).eps * norms.mean()
    log_distances = np.log(np.maximum(np.vstack(squared), least)) / 2
    return np.array([dimension, *signature(len(points), log_distances, np.array(shapes[:SHAPES]))])


def _shapes(points: np.ndarray, block: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Measure the squared distances among each point of a block and its neighbours."""
    offsets = points[smallest(distances, NEIGHBORS + 1)] - points[block, None]
    return squared_distances(offsets @ offsets.mT)


def main(_: list[str]) -> None:
    rows = np.array([row(number) for number in track(range(_REFERENCES), "References")])
    np.save(TABLE, rows.astype(np.float16))
    print(f"Wrote {len(rows):,} references to {TABLE}.")


if __name__ == "__main__":
    app.run(main)
