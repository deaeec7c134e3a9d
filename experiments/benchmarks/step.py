"""Times a step of `fondue_tf.train` beside loops that are written by hand."""

import os
import tempfile
from pathlib import Path

import numpy as np

from experiments.benchmarks.timing import (
    comparison,
    has_gpu,
    header,
    in_own_process,
    overhead,
    python,
    row,
    step_seconds,
)
from fondue_tf import ModelConfig, backend, load_data

_TOGETHER = 100  # The steps in one program of a hand-written XLA loop.

# Both sides start from TensorFlow's defaults, whatever this shell has set.
_ENV = {k: v for k, v in os.environ.items() if not k.startswith(("TF_", "XLA_", "MALLOC_"))}


def mnist_sized(count: int) -> np.ndarray:
    """Make images of 28×28 from the embedded sprites, repeating them if need be."""
    return np.resize(load_data("sprites").inputs[:, 2:30, 2:30], (count, 28, 28, 1))


def dense(rounds: int) -> None:
    """Time `mlp` and its peer in one process, so that they differ only in their loops."""
    header("A training step, batch 64", "Ours", "Peer", "Ours over the peer's (range)", "Goal")
    backend.configure_process()
    steps, goal = (10_000, 1.3) if has_gpu() else (1_000, 1.15)
    from experiments.benchmarks import plain_step

    data, model = load_data(mnist_sized(60_000)), ModelConfig(10, architecture="mlp")
    peer = plain_step.timer("mlp", data.inputs, _TOGETHER)
    pairs = [(step_seconds(model, data, steps), peer(steps)) for _ in range(rounds)]
    row("`mlp` on 60,000 images of 28×28, a hand-written XLA loop", *overhead(pairs, goal))


def mixed_precision(rounds: int) -> None:
    """Time `conv` in bfloat16 beside float32. Only a processor with bfloat16 can gain."""
    header("A training step, batch 64", "Mixed", "float32", "Times as fast (range)", "Goal")
    backend.configure_process()
    data = load_data(_large_sprites())
    models = [ModelConfig(10, architecture="conv", precision=each) for each in ("mixed", "float32")]
    pairs = [[step_seconds(model, data, 30) for model in models] for _ in range(rounds)]
    row("`conv` on 64×64", *comparison([(mixed, full) for mixed, full in pairs], 1.4))


def _large_sprites() -> np.ndarray:
    return load_data("sprites").inputs[:1280].repeat(2, axis=1).repeat(2, axis=2)


def convolutional_step(images: str, steps: int) -> float:
    """Return the seconds of a step of FONDUE's convolutional VAE."""
    backend.configure_process()
    return step_seconds(ModelConfig(10), images, steps, preset="fondue_paper")


def convolutional(rounds: int) -> None:
    """Time the paper's network. The peer uses XLA only on a GPU, since it is slow on a CPU."""
    on_gpu = in_own_process(has_gpu)
    ratio = "Ours over the peer's (range)" if on_gpu else "Ratio (range)"
    header("A training step, batch 64", "Ours", "Peer", ratio, "Goal")
    title = "`conv` on 64×64, " + ("a hand-written XLA loop" if on_gpu else "plain `tf.function`")
    steps, together = (2_000, _TOGETHER) if on_gpu else (60, 1)
    with tempfile.TemporaryDirectory() as folder:
        images = str(Path(folder) / "sprites.npy")
        np.save(images, _large_sprites())
        peer = ("-m", "experiments.benchmarks.plain_step", "conv", images, steps, together)
        pairs = [
            (
                in_own_process(convolutional_step, images, steps, env=_ENV),
                float(python(*peer, env=_ENV)),
            )
            for _ in range(rounds)
        ]
    row(title, *(overhead(pairs, 1.05) if on_gpu else comparison(pairs, 1.3)))
