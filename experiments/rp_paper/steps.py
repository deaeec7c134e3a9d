"""Times the training step of the paper's network, as the paper does."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

import fondue_tf

BATCH_SIZE = 100


def covariance_of(name: str, rank: float | None) -> Any:
    """Return a `VAE`'s argument for this covariance."""
    models = fondue_tf.models
    projected = {"rp": models.RandomProjection, "rp_diagonal": models.RandomProjectionPlusDiagonal}
    return projected[name](rank) if rank else name


def step_timer(
    images: np.ndarray, size: int, covariance: str, rank: float | None, hidden_units: int = 500
) -> Callable[[int], float]:
    """Make a function that does so many steps on one batch, and returns the seconds of each.

    The paper keeps its projections in memory, so here they are made before the timing.
    """
    import keras

    chosen = covariance_of(covariance, rank)
    if rank:
        normals = np.random.default_rng(0).normal(size=(len(images), size, size))
        stored = np.linalg.qr(normals).Q.astype(np.float32)
        chosen.projection = lambda inputs: keras.ops.convert_to_tensor(stored[:, :, : chosen.n])
    model = fondue_tf.VAE(
        images.shape[1:],
        size,
        covariance=chosen,
        architecture="rp_conv",
        hidden_units=hidden_units,
    )
    model.compile("adam")
    model.optimizer.learning_rate = 3e-5
    batch = np.array(images)

    def seconds(steps: int) -> float:
        began = time.perf_counter()
        for _ in range(steps):
            model.train_on_batch(batch)
        return (time.perf_counter() - began) / steps

    seconds(2)  # compiles it
    return seconds
