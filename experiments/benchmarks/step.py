"""A step of the paper's convolutional VAE through `fondue train`, beside a plain `tf.function`."""

import importlib.util
import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from experiments.benchmarks.timing import comparison, header, python, row
from fondue_tf import load_data

GOAL = 1.3
SHORT, LONG = 10, 130

# Both sides start from TensorFlow's defaults, whatever this shell has set.
_ENV = {k: v for k, v in os.environ.items() if not k.startswith(("TF_", "XLA_", "MALLOC_"))}


def ours(images: Path, *flags: str) -> float:
    """The seconds a step, from two whole trainings, whose start and end cancel."""

    def train(steps: int) -> float:
        with tempfile.TemporaryDirectory() as run_dir:
            command = ["train", images, *flags, f"--steps={steps}", f"--run_dir={run_dir}"]
            return json.loads(python("-m", "fondue_tf", *command, "--json", env=_ENV))["seconds"]

    return (train(LONG) - train(SHORT)) / (LONG - SHORT)


def peer(images: Path) -> float:
    return float(python("-m", "experiments.benchmarks.plain_step", images, 80, env=_ENV))


def main(rounds: int) -> None:
    header("A training step, batch 64", "Ours", "Peer", "Ratio (range)", "Goal")
    title = "`conv` on 64×64, plain `tf.function`"
    with tempfile.TemporaryDirectory() as folder:
        images = Path(folder) / "sprites.npy"
        np.save(images, load_data("sprites").inputs[:1280].repeat(2, axis=1).repeat(2, axis=2))
        if not importlib.util.find_spec("tensorflow"):
            time = ours(images, "--preset=fondue_paper")
            row(title, f"{time * 1000:.1f} ms", "not installed", "", "")
            return
        pairs = [(ours(images, "--preset=fondue_paper"), peer(images)) for _ in range(rounds)]
        row(title, *comparison(pairs, GOAL))


if __name__ == "__main__":
    main(int(sys.argv[1]))
