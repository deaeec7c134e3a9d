"""How a neighbour search's time and memory grow at ten times the rows. Linux only."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import sparse

from experiments.benchmarks.estimators import normal
from experiments.benchmarks.timing import header, megabytes, python, row, seconds
from fondue_tf.dimension import nearest_neighbors

COLUMNS = 784


def measure(rows: int) -> None:
    """Print the seconds of a search, and its peak memory beyond the input and the imports."""
    data = normal(rows, COLUMNS)
    before = megabytes("VmRSS")
    print(seconds(lambda: nearest_neighbors(data)), megabytes("VmHWM") - before)


def in_own_process(rows: int) -> tuple[float, float]:
    """Run `measure` in a new process, and return its seconds and megabytes."""
    program = f"from experiments.benchmarks.growth import measure; measure({rows})"
    took, memory = map(float, python("-c", program).split())
    return took, memory


def sparse_dimension() -> tuple[float, float]:
    """Estimate the dimension of a sparse file in a new process. Return its seconds and peak MB."""
    rng = np.random.default_rng(0)
    matrix = sparse.random(10_000, 100_000, 2e-4, "csr", random_state=rng)
    with tempfile.TemporaryDirectory() as folder:
        sparse.save_npz(path := Path(folder) / "sparse.npz", matrix)
        program = (
            "from experiments.benchmarks.timing import megabytes; "
            "from fondue_tf import intrinsic_dimension; "
            f"intrinsic_dimension({str(path)!r}); print(megabytes('VmHWM'))"
        )
        began = time.perf_counter()
        peak = float(python("-c", program))
        return time.perf_counter() - began, peak


def main() -> None:
    if sys.platform != "linux":
        print("Growth: not run, since it reads the peak memory from Linux's /proc.")
        return
    header(f"20 neighbours, {COLUMNS} columns", "Time", "Memory beyond the input")
    small, large = in_own_process(10_000), in_own_process(100_000)
    for rows, (took, memory) in (("10,000 rows", small), ("100,000 rows", large)):
        row(rows, f"{took:.1f} s", f"{memory:.0f} MB")
    row("Growth", *(f"{after / before:.1f}×" for before, after in zip(small, large, strict=True)))
    took, peak = sparse_dimension()
    print()
    header("The dimension of a sparse matrix, whole process", "Time", "Peak memory", "Goal")
    goal = f"2,000 MB: {'met' if peak < 2000 else 'missed'}"
    row("10,000 × 100,000, with 200,000 values", f"{took:.1f} s", f"{peak:.0f} MB", goal)


if __name__ == "__main__":
    main()
