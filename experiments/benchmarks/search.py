"""Times the whole of `fondue search` on images, from the start of Python to the written page."""

import statistics
import tempfile

from experiments.benchmarks.timing import (
    Finished,
    fondue,
    has_gpu,
    header,
    in_own_process,
    real_file,
    row,
    under,
)

GOALS = {False: (30, 4_000), True: (20, 8_000)}  # Seconds for so many steps, by whether on a GPU.
_SECONDS = {"mnist.npz": 45, "flowers102.npz": 90, "photos/teapot.npz": 45}


def search(source: object, *flags: str) -> Finished:
    """Run one search in a new folder."""
    with tempfile.TemporaryDirectory() as run_dir:
        return fondue("search", source, *flags, f"--run_dir={run_dir}")


def answer(done: Finished) -> tuple[str, str]:
    """Format a search's answer and its steps as two cells."""
    status = "" if done.result["status"] == "ok" else f" ({done.result['status']})"
    return f"{done.result['latent_dim']}{status}", f"{done.result['train_steps']:,}"


def median_time(runs: list[Finished]) -> tuple[float, str]:
    """Return the median seconds of some commands, and a cell with it and its range."""
    times = [run.seconds for run in runs]
    spread = f" ({min(times):.0f} to {max(times):.0f})" if len(times) > 1 else ""
    return statistics.median(times), f"{statistics.median(times):.0f} s{spread}"


def default_method(rounds: int) -> None:
    header("`fondue search` with no flags", "Answer", "Steps", "Time (range)", "Goal")
    for name, goal in _SECONDS.items():
        if source := real_file(name):
            runs = [search(source) for _ in range(rounds)]
            seconds, cell = median_time(runs)
            row(name, *answer(runs[0]), cell, under(seconds, goal, " s"))


def single(rounds: int) -> None:
    """Time a fixed number of steps, since a search that is left to itself may stop sooner."""
    header("`fondue search` on MNIST", "Answer", "Steps", "Time (range)", "Goal")
    if source := real_file("mnist.npz"):
        goal, steps = GOALS[in_own_process(has_gpu)]
        runs = [search(source, "--method=single", f"--steps={steps}") for _ in range(rounds)]
        seconds, cell = median_time(runs)
        row("`--method=single`", *answer(runs[0]), cell, under(seconds, goal, " s"))


def algorithm_1(rounds: int) -> None:
    """Time the paper's own method. It runs once, since it is slow."""
    header("`fondue search` on MNIST", "Answer", "Steps", "Time")
    if source := real_file("mnist.npz"):
        done = search(source, "--method=fondue")
        row("`--method=fondue`", *answer(done), f"{done.seconds:.0f} s")
