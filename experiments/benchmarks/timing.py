"""Times two things in turn, so that a machine's drift falls on both."""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import fondue_tf
from fondue_tf import Progress, TrainConfig, backend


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


def in_own_process(
    function: Callable[..., Any], *arguments: object, env: Mapping[str, str] | None = None
) -> Any:
    """Call a module's function in a new Python process. Its result must be a JSON value."""
    program = (
        f"import json; from {function.__module__} import {function.__name__} as f; "
        f"print(json.dumps(f(*{arguments!r})))"
    )
    return json.loads(python("-c", program, env=env))


class Finished(NamedTuple):
    """A command's JSON, its wall time from the start of Python, and its peak memory in MB."""

    result: dict[str, Any]
    seconds: float
    peak: float


def fondue(*words: object) -> Finished:
    """Run the `fondue` command in a new process. A status other than `ok` is no failure."""
    command = [sys.executable, "-m", "fondue_tf", *map(str, words), "--json"]
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=out, stderr=err)
        _, status, usage = os.wait4(process.pid, 0)
        took, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if process.returncode not in (0, 3):
            raise RuntimeError(f"{command} failed with {process.returncode}:\n{err.read()}")
        # Linux counts in KiB, and starts from this process's own peak, so keep that one small.
        return Finished(json.load(out), took, usage.ru_maxrss * 1024 / 1e6)


def header(*titles: str) -> None:
    """Start a Markdown table."""
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells: object) -> None:
    """Print a row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def is_linux() -> bool:
    """Say whether memory can be measured here, after a row that says so if it can't."""
    if sys.platform != "linux":
        row("not run: memory is measured only on Linux")
    return sys.platform == "linux"


def has_gpu() -> bool:
    """Say whether the backend can use a GPU. This imports it."""
    return backend.describe_device() != backend.describe_device(gpu=False)


class Stopwatch(Progress):
    """Keeps in `times` the moment at which a training of so many steps reported each step."""

    def __init__(self, steps: int) -> None:
        self._steps, self.times = steps, dict[int, float]()

    def advance(self, task: str, done: int, total: int, detail: str = "") -> None:
        if done and total == self._steps:
            self.times.setdefault(done, time.perf_counter())

    def step_seconds(self) -> float:
        """Return the seconds a step, without those up to the first report, which compile."""
        first, last = min(self.times), max(self.times)
        return (self.times[last] - self.times[first]) / (last - first)


def step_seconds(model: Any, data: Any, steps: int, **options: Any) -> float:
    """Train with `fondue_tf.train`, and return the seconds a step."""
    watch = Stopwatch(steps)
    fondue_tf.train(model, data, training=TrainConfig(steps=steps), progress=watch, **options)
    return watch.step_seconds()


def real_file(name: str) -> Path | None:
    """Return a file of real data, or None after a row that says how to give it."""
    path = Path(os.environ.get("FONDUE_TEST_DATA", ""), name)
    if path.exists():
        return path
    row(f"not run: FONDUE_TEST_DATA must name a folder with {name}")
    return None


def under(found: float, goal: float, unit: str) -> str:
    """Format a cell that says whether a figure is within its goal."""
    return f"{goal:,g}{unit}: {'met' if found <= goal else 'missed'}"


def comparison(pairs: Sequence[tuple[float, float]], goal: float) -> list[str]:
    """Format (ours, peer's) times as cells, for a goal of being so many times as fast."""
    ratios = [theirs / ours for ours, theirs in pairs]
    verdict = "met" if statistics.median(ratios) >= goal else "missed"
    return [*_cells(pairs, ratios), f"{goal:g}×: {verdict}"]


def overhead(pairs: Sequence[tuple[float, float]], goal: float) -> list[str]:
    """Format (ours, peer's) times as cells, for a goal of taking at most so many times as long."""
    ratios = [ours / theirs for ours, theirs in pairs]
    return [*_cells(pairs, ratios), under(statistics.median(ratios), goal, "×")]


def _cells(pairs: Sequence[tuple[float, float]], ratios: Sequence[float]) -> list[str]:
    times = [statistics.median(side) for side in zip(*pairs, strict=True)]
    return [
        *(f"{time:.2f} s" if time >= 0.3 else f"{time * 1000:.3g} ms" for time in times),
        f"{statistics.median(ratios):.2f}× ({min(ratios):.2f} to {max(ratios):.2f})",
    ]
