"""Times two things in turn, so that a machine's drift falls on both."""

import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any


def seconds(work: Callable[[], object]) -> float:
    """Measure the wall time of a call."""
    time.sleep(0.2)  # BLAS threads spin for a while after the call before.
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def megabytes(field: str) -> float:
    """Read a figure of this process's memory, from Linux's /proc."""
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) * 1024 / 1e6


def python(*arguments: object, env: Mapping[str, str] | None = None) -> str:
    """Run another Python process, and return its output."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=env, check=False)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr}")
    return done.stdout


def header(*titles: str) -> None:
    """Start a Markdown table."""
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells: object) -> None:
    """Print a row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def has_gpu() -> bool:
    """Say whether the backend can use a GPU. This imports it."""
    from fondue_tf import backend

    return backend.describe_device() != backend.describe_device(gpu=False)


def step_seconds(model: Any, data: Any, steps: int, **options: Any) -> float:
    """Train with `fondue_tf.train`, and return the seconds a step, without the first report's."""
    from fondue_tf import Progress, TrainConfig, train

    marks: dict[int, float] = {}

    class Watch(Progress):
        def advance(self, task: str, done: int, total: int, detail: str = "") -> None:
            if done and total == steps:
                marks.setdefault(done, time.perf_counter())

    train(model, data, training=TrainConfig(steps=steps), progress=Watch(), **options)
    first, last = min(marks), max(marks)  # The steps up to the first report include compiling.
    return (marks[last] - marks[first]) / (last - first)


def mnist() -> str | None:
    """Return the file of real MNIST, or None after a row that says how to give it."""
    path = Path(os.environ.get("FONDUE_TEST_DATA", "")) / "mnist.npz"
    if path.exists():
        return str(path)
    row("not run: FONDUE_TEST_DATA must name a folder with mnist.npz")
    return None


def comparison(pairs: Sequence[tuple[float, float]], goal: float) -> list[str]:
    """Format (ours, peer's) times as cells: both medians, the ratio pair by pair, and the goal."""
    ratios = [theirs / ours for ours, theirs in pairs]
    ratio = statistics.median(ratios)
    times = [statistics.median(side) for side in zip(*pairs, strict=True)]
    return [
        *(f"{time:.2f} s" if time >= 0.3 else f"{time * 1000:.1f} ms" for time in times),
        f"{ratio:.2f}× ({min(ratios):.2f} to {max(ratios):.2f})",
        f"{goal:g}×: {'met' if ratio >= goal else 'missed'}",
    ]
