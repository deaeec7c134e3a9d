"""The peers of a training step: two VAEs as a tutorial would write them, with no tuning.

It uses nothing of fondue_tf. Given a network, a `.npy` of images, the steps and how many of them
to compile together, it prints the seconds a step.
"""

import math
import sys
import time
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf
from keras import layers

LATENTS = 10
BATCH_SIZE = 64


def networks(name: str, shape: tuple[int, ...]) -> tuple[keras.Model, keras.Model]:
    """Make the encoder and decoder of `mlp`, or those of FONDUE's Table 3."""
    if name == "mlp":
        encoder = [layers.Flatten(), layers.Dense(256, "relu")]
        decoder = [layers.Dense(256, "relu"), layers.Dense(math.prod(shape)), layers.Reshape(shape)]
    else:
        encoder = [layers.Conv2D(n, 4, 2, "same", activation="relu") for n in (32, 32, 64, 64)]
        encoder.append(layers.Flatten())
        decoder = [layers.Dense(1024, "relu"), layers.Reshape((4, 4, 64))]
        for filters, activation in ((64, "relu"), (32, "relu"), (32, "relu"), (1, None)):
            decoder.append(layers.Conv2DTranspose(filters, 4, 2, "same", activation=activation))
    head = [layers.Dense(256, "relu"), layers.Dense(2 * LATENTS)]
    return (
        keras.Sequential([keras.Input(shape), *encoder, *head]),
        keras.Sequential([keras.Input((LATENTS,)), layers.Dense(256, "relu"), *decoder]),
    )


def timer(name: str, images: np.ndarray, together: int) -> Callable[[int], float]:
    """Make a function that trains for some steps, and returns the seconds of each.

    Args:
        name: `mlp` or `conv`.
        images: Bytes, of shape (n, height, width, 1). They are kept on the device as floats.
        together: The steps in one XLA program, or 1 for a plain `tf.function` without XLA.
    """
    encoder, decoder = networks(name, images.shape[1:])
    weights = encoder.trainable_variables + decoder.trainable_variables
    optimizer = keras.optimizers.Adam(1e-3 if name == "mlp" else 1e-4)
    optimizer.build(weights)
    pixels, rng = tf.constant(images / np.float32(255)), np.random.default_rng(0)

    def step(x: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            mean, log_variance = tf.split(encoder(x), 2, axis=1)
            z = mean + tf.exp(log_variance / 2) * tf.random.normal(mean.shape)
            reconstruction = tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(x, decoder(z)))
            kl = tf.reduce_sum(mean**2 + tf.exp(log_variance) - 1 - log_variance) / 2
            loss = (reconstruction + kl) / BATCH_SIZE
        optimizer.apply(tape.gradient(loss, weights), weights)
        return loss

    @tf.function(jit_compile=together > 1)
    def steps(data: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        if together == 1:
            return step(tf.gather(data, rows[0]))
        total = 0.0
        for i in tf.range(together):
            total += step(tf.gather(data, rows[i]))
        return total

    def seconds(count: int) -> float:
        calls = rng.integers(len(images), size=(math.ceil(count / together), together, BATCH_SIZE))
        began = time.perf_counter()
        for rows in calls:
            float(steps(pixels, rows))
        return (time.perf_counter() - began) / (len(calls) * together)

    seconds(10)  # This compiles.
    return seconds


if __name__ == "__main__":
    name, path, count, together = sys.argv[1:]
    print(timer(name, np.load(path), int(together))(int(count)))
