"""Times searches on tables beside the import of Keras, and their steps beside their arithmetic."""

import os
import tempfile
from pathlib import Path

import numpy as np
import threadpoolctl

from experiments.benchmarks import large
from experiments.benchmarks.search import answer, median_time, search
from experiments.benchmarks.timing import (
    header,
    overhead,
    python,
    real_file,
    row,
    seconds,
    step_seconds,
)
from experiments.studies.tables import linear, noisy
from fondue_tf import ModelConfig, TrainConfig, backend, load_data, train

_REAL = {"tables/holzinger.csv": 2, "tables/bfi.csv": 3}  # the goal of each
_SLOW = ("tables/ames.csv", "cells/pbmc_facs.h5ad")
_STEPS = 600
_BATCH = 128
_WIDTH = 16  # latents, at which a search starts


def beside_keras(rounds: int) -> None:
    header("`fondue search`", "Answer", "Steps", "Time", "`import keras`", "Ratio", "Goal")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rng = np.random.default_rng(0)
        straight = noisy(rng, linear(rng, large.FACTORS, large.SMALL, large.COLUMNS), 0.3)
        np.save(folder / "straight.npy", straight)
        large.write_table(str(folder / "curved.npy"), large.SMALL)
        goals = {folder / "straight.npy": 2, folder / "curved.npy": 2}
        goals |= {file: goal for name, goal in _REAL.items() if (file := real_file(name))}
        for file, goal in goals.items():
            runs = [
                (search(file), seconds(lambda: python("-c", "import keras"))) for _ in range(rounds)
            ]
            pairs = [(done.seconds, importing) for done, importing in runs]
            row(file.stem, *answer(runs[0][0]), *overhead(pairs, goal))


def slow_searches(rounds: int) -> None:
    """Time the searches of a table with many categories, and of single-cell counts."""
    header("`fondue search`", "Answer", "Steps", "Time (range)")
    for file in filter(None, map(real_file, _SLOW)):
        runs = [search(file) for _ in range(rounds)]
        row(file.stem, *answer(runs[0]), median_time(runs)[1])


def step_beside_products(rounds: int) -> None:
    """Time a training step, and the matrix products that it can't do without, on one core."""
    header("A step of a table's network", "Ours", "Its products in NumPy", "Ratio (range)", "Goal")
    if not hasattr(os, "sched_setaffinity"):
        return row("not run: only Linux can hold a process to one core")
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    threadpoolctl.threadpool_limits(1)
    backend.configure_process()
    config = ModelConfig(_WIDTH)
    for file in filter(None, map(real_file, ("tables/holzinger.csv", *_SLOW))):
        data = load_data(file)
        model = train(config, data, training=TrainConfig(steps=1)).model
        shapes = [weight.shape for weight in model.trainable_variables if weight.ndim == 2]
        pairs = [(step_seconds(config, data, _STEPS), _products(shapes)) for _ in range(rounds)]
        row(file.stem, *overhead(pairs, 2.5))


def _products(shapes: list[tuple[int, int]]) -> float:
    """Return the seconds of one product forwards and two backwards for each kernel."""
    arrays = [
        [np.ones(shape, np.float32) for shape in ((_BATCH, n), (n, m), (_BATCH, m))]
        for n, m in shapes
    ]

    def steps() -> None:
        for inputs, kernel, gradient in arrays * _STEPS:
            np.matmul(inputs, kernel)
            np.matmul(inputs.T, gradient)
            np.matmul(gradient, kernel.T)

    return seconds(steps) / _STEPS
