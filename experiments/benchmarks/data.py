"""Large data: loading a CSV beside pandas, and training on a mapped file beside a tenth of it."""

import itertools
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from experiments.benchmarks.timing import comparison, header, megabytes, python, row

CSV_SHAPE = (2_000_000, 50)
IMAGES = 737_280
_TIMED = "import time, {}; began = time.perf_counter(); {}; print(time.perf_counter() - began)"


def write_csv(path: Path) -> None:
    import pyarrow as pa
    import pyarrow.csv

    rng = np.random.default_rng(0)
    columns = {f"x{j}": rng.normal(size=CSV_SHAPE[0]).round(5) for j in range(CSV_SHAPE[1])}
    pyarrow.csv.write_csv(pa.table(columns), path)


def loading(folder: Path, rounds: int) -> None:
    path = folder / "table.csv"
    write_csv(path)
    programs = [
        _TIMED.format("pandas, fondue_tf", f"fondue_tf.load_data({str(path)!r})"),
        _TIMED.format("pandas", f"pandas.read_csv({str(path)!r})"),
    ]
    times = [float(python("-c", program)) for program in programs * rounds]
    header("Loading", "Ours", "Peer", "Ratio (range)", "Goal")
    pairs = list(zip(times[::2], times[1::2], strict=True))
    row("CSV of 2,000,000 × 50, `pandas.read_csv`", *comparison(pairs, 0.5))
    path.unlink()


def measure_training(path: str) -> None:
    """Print the median seconds a step, and the most private memory seen while training."""
    from fondue_tf import backend

    backend.configure_process()
    from fondue_tf import ModelConfig, Progress, TrainConfig, train

    class Watch(Progress):
        def advance(self, task: str, done: int, total: int, detail: str = "") -> None:
            marks.append((time.perf_counter(), done, megabytes("RssAnon")))

    marks: list[tuple[float, int, float]] = []
    # The fastest network, so that a slow read has nowhere to hide.
    train(ModelConfig(architecture="mlp"), path, training=TrainConfig(steps=400), progress=Watch())
    steps = [(b[0] - a[0]) / (b[1] - a[1]) for a, b in itertools.pairwise(marks[1:])]
    print(statistics.median(steps), max(*(mark[2] for mark in marks), megabytes("RssAnon")))


def training(folder: Path, rounds: int) -> None:
    block = np.random.default_rng(0).integers(0, 2, (IMAGES // 80, 64, 64), np.uint8)
    counts = (IMAGES // 10, IMAGES)
    for count in counts:
        array = np.lib.format.open_memmap(folder / f"{count}.npy", "w+", np.uint8, (count, 64, 64))
        array.reshape(-1, *block.shape)[:] = block
        array.flush()
    program = "from experiments.benchmarks.data import measure_training as m; m({!r})"
    outputs = [python("-c", program.format(str(folder / f"{n}.npy"))) for n in counts * rounds]
    runs = np.array([output.split() for output in outputs], float).reshape(rounds, 2, 2)
    header("Training `mlp` on a `.npy` of 64×64 images", "A step", "Private memory")
    for count, (step, memory) in zip(counts, np.median(runs, axis=0), strict=True):
        row(f"{count:,} images", f"{step * 1000:.1f} ms", f"{memory:.0f} MB")
    ratios, extra = runs[:, 1, 0] / runs[:, 0, 0], np.median(runs[:, 1, 1] - runs[:, 0, 1])
    spread = f"{np.median(ratios):.2f}× ({ratios.min():.2f} to {ratios.max():.2f})"
    row("Growth (goals: 1.1×, 1,000 MB)", spread, f"{extra:+.0f} MB")


def main(rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        loading(Path(folder), rounds)
        print()
        if sys.platform == "linux":
            training(Path(folder), rounds)


if __name__ == "__main__":
    main(int(sys.argv[1]))
