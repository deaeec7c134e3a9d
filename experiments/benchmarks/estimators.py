"""Times MLE with 20 neighbours by each engine, and beside scikit-dimension and PyTorch."""

import functools
import importlib.util
import math
import statistics
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from experiments.benchmarks.timing import (
    comparison,
    has_gpu,
    header,
    python,
    real_file,
    row,
    seconds,
)
from fondue_tf import backend, load_data
from fondue_tf.dimension import MLE, nearest_neighbors

ROWS = 10_000
GOALS = {12: 1.0, 50: 1.0, 784: 2.5, 4096: 3.0}
GPU_COLUMNS = 768
GPU_SECONDS = {"on the card": 3.5e-3, "first call": 2.0}

_SCRIPT = "import sys, numpy, skdim; print(skdim.id.MLE().fit(numpy.load(sys.argv[1])).dimension_)"


def normal(rows: int, columns: int) -> np.ndarray:
    """Make our worst ordinary case: no column is constant, and many neighbours are nearly tied."""
    return np.random.default_rng(0).standard_normal((rows, columns), np.float32)


def ours(data: Any) -> float:
    return MLE().fit(data).dimension_


def peer(data: np.ndarray) -> float:
    import skdim

    return skdim.id.MLE().fit(data, n_neighbors=20).dimension_


def torch_peer(data: Any) -> float:
    """Compute the same estimate with `torch.cdist` and `topk`, from an array or a tensor."""
    import torch

    points = torch.as_tensor(data, device="cuda")
    distances = torch.cdist(points, points).topk(21, largest=False).values[:, 1:]
    return float(19 / (distances[:, -1:] / distances).log().sum(1).mean())


def on_cpu(rounds: int) -> None:
    """Time the estimate before Keras is imported, so that NumPy does the work on any machine."""
    backend.configure_process()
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


def engines(rounds: int) -> None:
    """Time the XLA program beside NumPy on real images, on whatever device there is."""
    backend.configure_process()
    header(
        "MLE on real images",
        "Dimension",
        "XLA's first call",
        "NumPy",
        "XLA",
        "Ratio (range)",
        "Goal",
    )
    for name in ("mnist", "cifar10", "dsprites", "flowers102"):
        if not (file := real_file(f"{name}.npz")):
            continue
        images = load_data(file).inputs[:ROWS]
        by_numpy, by_xla = (functools.partial(_by_engine, images, e) for e in ("numpy", "xla"))
        first = seconds(by_xla)
        if not math.isclose(dimension := by_numpy(), by_xla(), rel_tol=1e-5):
            raise RuntimeError(f"The engines' estimates differ on {name}.")
        pairs = [(seconds(by_numpy), seconds(by_xla)) for _ in range(rounds)]
        *cells, goal = comparison(pairs, 1)
        title = f"{name}, {len(images):,} × {images[0].size:,}"
        row(title, f"{dimension:.3f}", f"{first:.2f} s", *cells, "" if has_gpu() else goal)


def _by_engine(images: np.ndarray, engine: str) -> float:
    return ours(nearest_neighbors(images, engine=engine))


def whole_command(rounds: int) -> None:
    header("From the start of Python, 2,000 × 50", "Ours", "Peer", "Ratio (range)", "Goal")
    title = "`fondue dimension`, a script that calls scikit-dimension"
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder) / "data.npy", normal(2000, 50))
        run = functools.partial(python, "-m", "fondue_tf", "dimension", path)
        if not importlib.util.find_spec("skdim"):
            row(title, f"{seconds(run):.2f} s", "not installed", "", "")
            return
        script = functools.partial(python, "-c", _SCRIPT, path)
        row(title, *comparison([(seconds(run), seconds(script)) for _ in range(rounds)], 1))


def on_gpu(rounds: int) -> None:
    header(f"MLE on a GPU, 10,000 × {GPU_COLUMNS}", "Ours", "PyTorch", "Ratio (range)", "Goal")
    backend.configure_process()
    if not has_gpu():
        row("All rows", "not run: no GPU", "", "", "")
        return
    import keras

    def alone(title: str, time: float, goal: float) -> None:
        verdict = f"{goal * 1000:,g} ms: {'met' if time < goal else 'missed'}"
        row(title, f"{time * 1000:,.1f} ms", "", "", verdict)

    data, narrower = normal(ROWS, GPU_COLUMNS), normal(ROWS, 300)
    on_card = keras.ops.convert_to_tensor(data)
    alone("The first call", seconds(lambda: ours(data)), GPU_SECONDS["first call"])
    row("A new number of columns", f"{seconds(lambda: ours(narrower)) * 1000:,.1f} ms", "", "", "")
    times = [seconds(lambda: ours(on_card)) for _ in range(rounds)]
    alone("On the card", statistics.median(times), GPU_SECONDS["on the card"])
    if not importlib.util.find_spec("torch"):
        row(
            "From the host", f"{seconds(lambda: ours(data)) * 1000:.1f} ms", "not installed", "", ""
        )
        return
    import torch

    if not math.isclose(ours(data), torch_peer(data), rel_tol=1e-3):
        raise RuntimeError("The estimate differs from PyTorch's.")
    inputs = {"On the card": (on_card, torch.tensor(data).cuda()), "From the host": (data, data)}
    for title, (own, theirs) in inputs.items():
        sides = functools.partial(ours, own), functools.partial(torch_peer, theirs)
        pairs = [(seconds(sides[0]), seconds(sides[1])) for _ in range(rounds)]
        row(f"{title}, beside PyTorch", *comparison(pairs, 1))
