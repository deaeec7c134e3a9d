"""Times the loading of a large CSV, and training on a file that is too large to keep in memory."""

import tempfile
from pathlib import Path

import numpy as np

import fondue_tf
from experiments.benchmarks.timing import (
    Stopwatch,
    comparison,
    header,
    in_own_process,
    is_linux,
    megabytes,
    python,
    row,
    under,
)
from fondue_tf import ModelConfig, TrainConfig, backend

CSV_SHAPE = (2_000_000, 50)
IMAGES, STEPS = 737_280, 400
_TIMED = "import time, {}; began = time.perf_counter(); {}; print(time.perf_counter() - began)"


def write_csv(path: Path) -> None:
    import pyarrow as pa
    import pyarrow.csv

    rng = np.random.default_rng(0)
    columns = {f"x{j}": rng.normal(size=CSV_SHAPE[0]).round(5) for j in range(CSV_SHAPE[1])}
    pyarrow.csv.write_csv(pa.table(columns), path)


def loading(rounds: int) -> None:
    header("Loading", "Ours", "Peer", "Ratio (range)", "Goal")
    with tempfile.TemporaryDirectory() as folder:
        write_csv(path := Path(folder) / "table.csv")
        programs = [
            _TIMED.format("pandas, fondue_tf", f"fondue_tf.load_data({str(path)!r})"),
            _TIMED.format("pandas", f"pandas.read_csv({str(path)!r})"),
        ]
        times = [float(python("-c", program)) for program in programs * rounds]
    pairs = list(zip(times[::2], times[1::2], strict=True))
    row("CSV of 2,000,000 × 50, `pandas.read_csv`", *comparison(pairs, 0.5))


def measure_training(path: str) -> tuple[float, float]:
    """Return the seconds a step, and the most private memory seen while training."""
    memory = []

    class Watch(Stopwatch):
        def advance(self, task: str, done: int, total: int, detail: str = "") -> None:
            super().advance(task, done, total, detail)
            memory.append(megabytes("RssAnon"))

    backend.configure_process()
    # The fastest network, so that a slow read has nowhere to hide.
    model, watch = ModelConfig(architecture="mlp"), Watch(STEPS)
    fondue_tf.train(model, path, training=TrainConfig(steps=STEPS), progress=watch)
    return watch.step_seconds(), max(*memory, megabytes("RssAnon"))


def streaming(rounds: int) -> None:
    """Train on a file of 3 GB, ten times the 256 MB that stay on a CPU, and on a tenth of it."""
    header("Training `mlp` on a `.npy` of 64×64 images", "A step", "Private memory")
    if not is_linux():
        return
    block = np.random.default_rng(0).integers(0, 2, (IMAGES // 80, 64, 64), np.uint8)
    counts = (IMAGES // 10, IMAGES)
    with tempfile.TemporaryDirectory() as folder:
        for count in counts:
            array = np.lib.format.open_memmap(f"{folder}/{count}.npy", "w+", "u1", (count, 64, 64))
            array.reshape(-1, *block.shape)[:] = block
            array.flush()
        found = [in_own_process(measure_training, f"{folder}/{n}.npy") for n in counts * rounds]
    runs = np.reshape(found, (rounds, 2, 2))
    for count, (step, memory) in zip(counts, np.median(runs, axis=0), strict=True):
        size = f"{count * 64 * 64 / 1e9:.1f} GB"
        row(f"{count:,} images, {size}", f"{step * 1000:.1f} ms", f"{memory:,.0f} MB")
    ratios, extra = runs[:, 1, 0] / runs[:, 0, 0], float(np.median(runs[:, 1, 1] - runs[:, 0, 1]))
    ratio = float(np.median(ratios))
    row("Growth", f"{ratio:.2f}× ({ratios.min():.2f} to {ratios.max():.2f})", f"{extra:+.0f} MB")
    row("Goals", under(ratio, 1.1, "×"), under(extra, 1000, " MB"))
