"""Measure the speed beside peers, as ratios from one run: `make benchmark`.

Each part runs in processes of its own, so that none inherits another's settings or memory.
Run nothing else meanwhile.
"""

import importlib.metadata
import os
import subprocess
import sys

from absl import app, flags

from fondue_tf import backend

PARTS = ("estimators", "step", "covariances", "search", "growth", "data")

_PARTS = flags.DEFINE_multi_enum("part", list(PARTS), PARTS, "What to measure; may be repeated.")
_ROUNDS = flags.DEFINE_integer("rounds", 5, "Timings of each side, taken in turn.", lower_bound=1)


def main(_: list[str]) -> None:
    given = dict(os.environ)  # The parts get none of this process's set-up.
    backend.configure_process()
    device = backend.describe_device()
    import keras

    versions = [f"{n} {importlib.metadata.version(n)}" for n in ("keras", keras.backend.backend())]
    print(f"{device}; {', '.join(versions)}; medians of {_ROUNDS.value}")
    for part in _PARTS.value:
        print(flush=True)
        command = [sys.executable, "-m", f"experiments.benchmarks.{part}", str(_ROUNDS.value)]
        # TensorFlow's greetings would land in the middle of the tables.
        done = subprocess.run(command, env=given, stderr=subprocess.PIPE, text=True, check=False)
        if done.returncode:
            sys.exit(f"{done.stderr}The part {part} failed, with exit code {done.returncode}.")


if __name__ == "__main__":
    app.run(main)
