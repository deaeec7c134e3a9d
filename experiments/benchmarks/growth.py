"""Measures the time and memory of the neighbour search on large inputs. Linux only."""

import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse

from experiments.benchmarks.estimators import normal
from experiments.benchmarks.timing import (
    fondue,
    header,
    in_own_process,
    is_linux,
    megabytes,
    row,
    seconds,
    under,
)
from fondue_tf.dimension import nearest_neighbors

COLUMNS = 784
SPARSE_SHAPE, SPARSE_VALUES = (10_000, 100_000), 200_000


def measure(rows: int) -> tuple[float, float]:
    """Return the seconds of a search, and its peak memory beyond the input and the imports."""
    data = normal(rows, COLUMNS)
    before = megabytes("VmRSS")
    return seconds(lambda: nearest_neighbors(data)), megabytes("VmHWM") - before


def neighbors(rounds: int) -> None:
    """Search 10,000 rows and ten times as many, once each."""
    header(f"20 neighbours, {COLUMNS} columns", "Time", "Memory beyond the input")
    if not is_linux():
        return
    small, large = in_own_process(measure, 10_000), in_own_process(measure, 100_000)
    for rows, (took, memory) in (("10,000 rows", small), ("100,000 rows", large)):
        row(rows, f"{took:.1f} s", f"{memory:.0f} MB")
    row("Growth", *(f"{after / before:.1f}×" for before, after in zip(small, large, strict=True)))


def sparse_dimension(rounds: int) -> None:
    """Run `fondue dimension` on a sparse file, once."""
    header("`fondue dimension` on a sparse matrix", "Time", "Peak memory", "Goal")
    if not is_linux():
        return
    rows, columns = SPARSE_SHAPE
    share, rng = SPARSE_VALUES / (rows * columns), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "sparse.npz"
        sparse.save_npz(path, sparse.random(rows, columns, share, "csr", random_state=rng))
        done = fondue("dimension", path)
    title = f"{rows:,} × {columns:,}, with {SPARSE_VALUES:,} values"
    row(title, f"{done.seconds:.1f} s", f"{done.peak:,.0f} MB", under(done.peak, 2000, " MB"))
