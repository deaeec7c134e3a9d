"""The whole of `fondue search` on MNIST, from the start of Python to the written page."""

import json
import statistics
import sys
import tempfile
import time

from experiments.benchmarks.timing import header, mnist, python, row

GOAL = 90  # seconds


def search(source: str, *flags: str) -> tuple[float, dict]:
    """The wall time and the result of one command, in a new folder."""
    with tempfile.TemporaryDirectory() as run_dir:
        began = time.perf_counter()
        out = python("-m", "fondue_tf", "search", source, *flags, f"--run_dir={run_dir}", "--json")
        return time.perf_counter() - began, json.loads(out)


def main(rounds: int) -> None:
    header("`fondue search` on MNIST", "Answer", "Steps", "Time (range)", "Goal")
    if not (source := mnist()):
        return
    # Algorithm 1 is the peer. It is timed once, since it takes several times as long.
    for flags, count in (((), rounds), (("--method=fondue",), 1)):
        times, results = zip(*(search(source, *flags) for _ in range(count)), strict=True)
        seconds = statistics.median(times)
        row(
            f"`{flags[0]}`" if flags else "no flags",
            results[0]["latent_dim"],
            f"{results[0]['train_steps']:,}",
            f"{seconds:.0f} s" + (f" ({min(times):.0f} to {max(times):.0f})" if count > 1 else ""),
            "" if flags else f"{GOAL} s: {'met' if seconds < GOAL else 'missed'}",
        )


if __name__ == "__main__":
    main(int(sys.argv[1]))
