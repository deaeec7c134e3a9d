"""Timing the training step of the paper's network."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

import fondue_tf

BATCH_SIZE = 100


def covariance_of(name: str, rank: float | None) -> Any:
    """A `VAE`'s argument for this covariance."""
    models = fondue_tf.models
    projected = {"rp": models.RandomProjection, "rp_diagonal": models.RandomProjectionPlusDiagonal}
    return projected[name](rank) if rank else name


def step_timer(
    images: np.ndarray, size: int, covariance: str, rank: float | None, hidden_units: int = 500
) -> Callable[[int], float]:
    """A function that does so many steps on one batch, and returns the seconds of each."""
    model = fondue_tf.VAE(
        images.shape[1:],
        size,
        covariance=covariance_of(covariance, rank),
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
