"""Measures what each further model of one shape costs in time and memory. Linux only."""

import gc
import statistics
import time

import numpy as np

import fondue_tf
from experiments.benchmarks.step import mnist_sized
from experiments.benchmarks.timing import Stopwatch, header, is_linux, megabytes, row, under
from fondue_tf import ModelConfig, TrainConfig, backend

COUNT = 50


def many_models(rounds: int) -> None:
    """Train models that differ only in their seeds, for one step each."""
    header(f"{COUNT} `mlp` models of one shape, on 2,000 images of 28×28", "Found", "Goal")
    if not is_linux():
        return
    backend.configure_process()
    data, model = fondue_tf.load_data(mnist_sized(2_000)), ModelConfig(10, architecture="mlp")
    train, waits, memory = fondue_tf.train, [], []  # Naming `train` imports Keras.
    for seed in range(COUNT):
        watch, began = Stopwatch(1), time.perf_counter()
        train(model, data, training=TrainConfig(steps=1), seed=seed, progress=watch)
        waits.append(watch.times[1] - began)
        gc.collect()
        memory.append(megabytes("VmRSS"))
    row("The first, to its first step", f"{waits[0]:.2f} s", "")
    row("The second, to its first step", f"{waits[1]:.2f} s", under(waits[1], 0.3, " s"))
    row("The median of the rest", f"{statistics.median(waits[2:]):.2f} s", "")
    growth = np.polyfit(range(1, COUNT), memory[1:], 1)[0]
    row("Memory, for each after the first", f"{growth:+.2f} MB", under(growth, 1, " MB"))
