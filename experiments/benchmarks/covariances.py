"""Times a training step with each covariance, beside a diagonal one, on the RP paper's network."""

import statistics

from experiments.benchmarks.timing import has_gpu, header, real_file, row, step_seconds
from experiments.rp_paper.steps import BATCH_SIZE
from fondue_tf import ModelConfig, backend, load_data

SIZE = 100
STEPS = {False: 200, True: 2_000}  # By whether they run on a GPU.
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
    if not (source := real_file("mnist.npz")):
        return
    backend.configure_process()
    steps, images = STEPS[has_gpu()], load_data(load_data(source).inputs[: 20 * BATCH_SIZE])

    def seconds(name: str, rank: int | None) -> float:
        model = ModelConfig(SIZE, covariance=name, rank=rank)
        return step_seconds(model, images, steps, preset="rp_paper")

    times = [{kind: seconds(*kind) for kind in GOALS} for _ in range(rounds)]
    for (name, rank), goal in GOALS.items():
        ratios = [each[name, rank] / each["diagonal", None] for each in times]
        ratio = statistics.median(ratios)
        row(
            f"`{name}`" + (f", n={rank}" if rank else ""),
            f"{1000 * statistics.median(each[name, rank] for each in times):.1f} ms",
            f"{ratio:.2f}× ({min(ratios):.2f} to {max(ratios):.2f})",
            f"{goal:g}×: {'met' if ratio <= goal else 'missed'}" if goal else "",
        )
