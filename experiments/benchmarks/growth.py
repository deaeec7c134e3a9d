"""How a neighbour search's time and memory grow at ten times the rows. Linux only."""

import sys

from experiments.benchmarks.estimators import normal
from experiments.benchmarks.timing import header, megabytes, python, row, seconds
from fondue_tf import backend
from fondue_tf.dimension import nearest_neighbors

COLUMNS = 784


def measure(rows: int) -> None:
    """Print the seconds of a search, and its peak memory beyond the input and the imports."""
    data = normal(rows, COLUMNS)
    backend.load()
    before = megabytes("VmRSS")
    nearest_neighbors(data[:2000])  # compiles
    print(seconds(lambda: nearest_neighbors(data)), megabytes("VmHWM") - before)


def in_own_process(rows: int) -> tuple[float, float]:
    """The seconds and megabytes of `measure`."""
    program = f"from experiments.benchmarks.growth import measure; measure({rows})"
    time, memory = map(float, python("-c", program).split())
    return time, memory


def main() -> None:
    if sys.platform != "linux":
        print("Growth: not run, since it reads the peak memory from Linux's /proc.")
        return
    header(f"20 neighbours, {COLUMNS} columns", "Time", "Memory beyond the input")
    small, large = in_own_process(10_000), in_own_process(100_000)
    for rows, (time, memory) in (("10,000 rows", small), ("100,000 rows", large)):
        row(rows, f"{time:.1f} s", f"{memory:.0f} MB")
    row("Growth", *(f"{after / before:.1f}×" for before, after in zip(small, large, strict=True)))


if __name__ == "__main__":
    main()
