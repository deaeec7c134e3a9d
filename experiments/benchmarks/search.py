"""The whole of `fondue search` on MNIST, from the start of Python to the written page."""

import json
import statistics
import sys
import tempfile
import time

from experiments.benchmarks.timing import header, mnist, python, row

GOALS = {False: (30, 4_000), True: (20, 8_000)}  # Seconds for so many steps, by whether on a GPU.


def search(source: str, *flags: str) -> tuple[float, dict]:
    """Run one command in a new folder, and return its wall time and its result."""
    with tempfile.TemporaryDirectory() as run_dir:
        began = time.perf_counter()
        out = python("-m", "fondue_tf", "search", source, *flags, f"--run_dir={run_dir}", "--json")
        return time.perf_counter() - began, json.loads(out)


def main(rounds: int) -> None:
    header("`fondue search` on MNIST", "Answer", "Steps", "Time (range)", "Goal")
    if not (source := mnist()):
        return
    program = "from experiments.benchmarks.timing import has_gpu; print(has_gpu())"
    goal, steps = GOALS[
        python("-c", program).strip() == "True"
    ]  # This process takes no GPU memory.
    # Algorithm 1 is the peer. It is timed once, since it takes several times as long.
    for flags, count in (((), rounds), (("--method=fondue",), 1)):
        times, results = zip(*(search(source, *flags) for _ in range(count)), strict=True)
        seconds = statistics.median(times)
        row(
            f"`{flags[0]}`" if flags else "no flags",
            results[0]["latent_dim"],
            f"{results[0]['train_steps']:,}",
            f"{seconds:.0f} s" + (f" ({min(times):.0f} to {max(times):.0f})" if count > 1 else ""),
            ""
            if flags
            else f"{goal} s for {steps:,} steps: {'met' if seconds < goal else 'missed'}",
        )


if __name__ == "__main__":
    main(int(sys.argv[1]))
