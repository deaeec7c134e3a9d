"""A training step with each covariance, beside a diagonal one, on the RP paper's network."""

import statistics
import sys

from experiments.benchmarks.timing import header, mnist, row
from experiments.rp_paper.steps import BATCH_SIZE, step_timer
from fondue_tf import backend, load_data

SIZE, STEPS = 100, 10
GOALS = {
    ("diagonal", None): None,
    ("rp", 10): 1.1,
    ("rp_diagonal", 10): 1.2,
    ("full", None): None,
    ("rp", SIZE): None,
    ("rp_diagonal", SIZE): None,
}


def main(rounds: int) -> None:
    title = f"A step of `rp_conv` on MNIST, J={SIZE}, batch {BATCH_SIZE}"
    header(title, "Time", "Over the diagonal's (range)", "Goal")
    if not (source := mnist()):
        return
    backend.configure_process()
    backend.load()
    images = load_data(source).inputs[:BATCH_SIZE]
    timers = {kind: step_timer(images, SIZE, *kind) for kind in GOALS}
    times = [{kind: timer(STEPS) for kind, timer in timers.items()} for _ in range(2 * rounds)]
    for (name, rank), goal in GOALS.items():
        ratios = [each[name, rank] / each["diagonal", None] for each in times]
        ratio = statistics.median(ratios)
        row(
            f"`{name}`" + (f", n={rank}" if rank else ""),
            f"{1000 * statistics.median(each[name, rank] for each in times):.1f} ms",
            f"{ratio:.2f}× ({min(ratios):.2f} to {max(ratios):.2f})",
            f"{goal:g}×: {'met' if ratio <= goal else 'missed'}" if goal else "",
        )


if __name__ == "__main__":
    main(int(sys.argv[1]))
