"""The peer of a training step: FONDUE's Table 3 as a tutorial would write it, with no tuning.

It uses nothing of fondue_tf. Given a `.npy` of images and a count, it prints the seconds a step.
"""

import sys
import time

import keras
import numpy as np
import tensorflow as tf
from keras import layers

LATENTS = 10
WARM_UP = 10


def main(images: np.ndarray, steps: int) -> None:
    encoder = keras.Sequential(
        [keras.Input((64, 64, 1))]
        + [layers.Conv2D(n, 4, 2, "same", activation="relu") for n in (32, 32, 64, 64)]
        + [layers.Flatten(), layers.Dense(256, "relu"), layers.Dense(2 * LATENTS)]
    )
    decoder = keras.Sequential(
        [keras.Input((LATENTS,)), layers.Dense(256, "relu"), layers.Dense(1024, "relu")]
        + [layers.Reshape((4, 4, 64))]
        + [layers.Conv2DTranspose(n, 4, 2, "same", activation="relu") for n in (64, 32, 32)]
        + [layers.Conv2DTranspose(1, 4, 2, "same")]
    )
    weights = encoder.trainable_variables + decoder.trainable_variables
    optimizer = keras.optimizers.Adam(1e-4)

    @tf.function
    def step(x: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            mean, log_variance = tf.split(encoder(x), 2, axis=1)
            z = mean + tf.exp(log_variance / 2) * tf.random.normal(tf.shape(mean))
            reconstruction = tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(x, decoder(z)))
            kl = tf.reduce_sum(mean**2 + tf.exp(log_variance) - 1 - log_variance) / 2
            loss = (reconstruction + kl) / len(x)
        optimizer.apply(tape.gradient(loss, weights), weights)
        return loss

    batches = [tf.constant(batch / np.float32(255)) for batch in images.reshape(-1, 64, 64, 64, 1)]
    for i in range(-WARM_UP, steps):
        if i == 0:
            began = time.perf_counter()
        float(step(batches[i % len(batches)]))
    print((time.perf_counter() - began) / steps)


if __name__ == "__main__":
    main(np.load(sys.argv[1]), int(sys.argv[2]))
