"""Measures speed and memory beside peers, as ratios from one run: `make benchmark`.

Each part runs in processes of its own, so that none inherits another's settings or memory.
Run nothing else meanwhile.
"""

import importlib.metadata
import subprocess
import sys

from absl import app, flags

from experiments.benchmarks.timing import python

# Each is a function in `experiments.benchmarks` that takes the number of rounds and prints a table.
PARTS = {
    "estimators": "estimators.on_cpu",
    "engines": "estimators.engines",
    "estimators-gpu": "estimators.on_gpu",
    "dimension": "estimators.whole_command",
    "growth": "growth.neighbors",
    "sparse": "growth.sparse_dimension",
    "mlp": "step.dense",
    "step": "step.convolutional",
    "precision": "step.mixed_precision",
    "models": "models.many_models",
    "covariances": "covariances.main",
    "search": "search.default_method",
    "single": "search.single",
    "algorithm1": "search.algorithm_1",
    "table": "large.small_table",
    "surveys": "tables.beside_keras",
    "slow-tables": "tables.slow_searches",
    "table-step": "tables.step_beside_products",
    "large-table": "large.large_table",
    "pipeline": "pipeline.cross_validation",
    "counts": "large.counts",
    "export": "exported.one_row",
    "loading": "data.loading",
    "streaming": "data.streaming",
}

_PARTS = flags.DEFINE_multi_enum("part", [*PARTS], [*PARTS], "What to measure. Repeatable.")
_ROUNDS = flags.DEFINE_integer("rounds", 5, "Timings of each side, taken in turn.", lower_bound=1)

_DEVICE = (
    "from fondue_tf import backend; backend.configure_process(); "
    "device = backend.describe_device(); import keras; print(keras.backend.backend(), device)"
)


def main(_: list[str]) -> None:
    name, device = python("-c", _DEVICE).strip().split(" ", 1)  # This process takes no GPU memory.
    versions = [f"{each} {importlib.metadata.version(each)}" for each in ("keras", name)]
    print(f"{device}; {', '.join(versions)}; medians of {_ROUNDS.value}")
    failed = []
    for part in _PARTS.value:
        print(flush=True)
        module, function = PARTS[part].split(".")
        program = f"from experiments.benchmarks.{module} import {function} as f; f({_ROUNDS.value})"
        # TensorFlow's greetings would land in the middle of the tables.
        command = [sys.executable, "-c", program]
        done = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False)
        if done.returncode:
            print(done.stderr, file=sys.stderr)
            failed.append(f"The part {part} failed, with exit code {done.returncode}.")
    sys.exit("\n".join(failed) or None)


if __name__ == "__main__":
    app.run(main)
