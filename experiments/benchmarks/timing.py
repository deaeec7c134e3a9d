"""Timing two things in turn, so that a machine's drift falls on both."""

import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path


def seconds(work: Callable[[], object]) -> float:
    """The wall time of a call."""
    time.sleep(0.2)  # BLAS threads spin for a while after the call before.
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def megabytes(field: str) -> float:
    """A figure of this process's memory, from Linux's /proc."""
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) * 1024 / 1e6


def python(*arguments: object, env: Mapping[str, str] | None = None) -> str:
    """The output of another Python process."""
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


def mnist() -> str | None:
    """The file of real MNIST, or None after a row that says how to give it."""
    path = Path(os.environ.get("FONDUE_TEST_DATA", "")) / "mnist.npz"
    if path.exists():
        return str(path)
    row("not run: FONDUE_TEST_DATA must name a folder with mnist.npz")
    return None


def comparison(pairs: Sequence[tuple[float, float]], goal: float) -> list[str]:
    """From (ours, peer's) times: both medians, the ratio pair by pair, and the goal."""
    ratios = [theirs / ours for ours, theirs in pairs]
    ratio = statistics.median(ratios)
    times = [statistics.median(side) for side in zip(*pairs, strict=True)]
    return [
        *(f"{time:.2f} s" if time >= 0.3 else f"{time * 1000:.1f} ms" for time in times),
        f"{ratio:.2f}× ({min(ratios):.2f} to {max(ratios):.2f})",
        f"{goal:g}×: {'met' if ratio >= goal else 'missed'}",
    ]
