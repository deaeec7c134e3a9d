"""MLE with 20 neighbours on 10,000 rows, beside scikit-dimension and, on a GPU, torchid."""

import functools
import importlib.util
import math
import sys

import numpy as np

from experiments.benchmarks.timing import comparison, header, row, seconds
from fondue_tf import backend
from fondue_tf.dimension import MLE

ROWS = 10_000
GOALS = {12: 1.0, 50: 1.0, 784: 2.5, 4096: 3.0}
TORCHID_SECONDS = 6.8e-3  # published for torchid 0.5: 10,000 × 768 on an H100


def normal(rows: int, columns: int) -> np.ndarray:
    """Our worst case: no column is constant, and many neighbours are nearly tied."""
    return np.random.default_rng(0).standard_normal((rows, columns), np.float32)


def ours(data: np.ndarray) -> float:
    return MLE().fit(data).dimension_


def peer(data: np.ndarray) -> float:
    import skdim

    return skdim.id.MLE().fit(data, n_neighbors=20).dimension_


def main(rounds: int) -> None:
    header("MLE, 10,000 rows", "First call", "Ours", "Peer", "Ratio (range)", "Goal")
    for columns, goal in GOALS.items():
        data = normal(ROWS, columns)
        run = functools.partial(ours, data)
        first = f"{seconds(run):.2f} s"
        if not importlib.util.find_spec("skdim"):
            row(f"{columns:,} columns", first, f"{seconds(run):.2f} s", "not installed", "", "")
            continue
        if not math.isclose(ours(data), peer(data), rel_tol=1e-4):
            raise RuntimeError(f"The estimates differ at {columns} columns.")
        pairs = [(seconds(run), seconds(functools.partial(peer, data))) for _ in range(rounds)]
        row(f"{columns:,} columns, scikit-dimension", first, *comparison(pairs, goal))
    title = "768 columns on a GPU, torchid (published)"
    if backend.gpu_names():
        run = functools.partial(ours, normal(ROWS, 768))
        first = f"{seconds(run):.2f} s"
        row(title, first, *comparison([(seconds(run), TORCHID_SECONDS) for _ in range(rounds)], 1))
    else:
        row(title, "", "not run: no GPU", f"{TORCHID_SECONDS * 1000} ms", "", "")


if __name__ == "__main__":
    main(int(sys.argv[1]))
