"""A transposed convolution to a few channels, for TensorFlow on a CPU."""

from collections.abc import Callable

from fondue_tf.backend.compiling import fused
from fondue_tf.backend.devices import Tensor


def doubled(images: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
    """Apply a transposed convolution with a 4×4 kernel, a stride of 2 and `same` padding.

    oneDNN's own works on blocks of 8 or 16 channels, so for an image's one or three it mostly
    multiplies padding. Here one product gives each input pixel's 4×4 patch, as four tiles of 2×2,
    and overlapping tiles are added. The gradients are the usual convolutions.
    """
    import tensorflow as tf

    _, height, width, depth = images.shape
    channels = kernel.shape[2]

    def overlap(tiles: Tensor, bias: Tensor) -> Tensor:
        tiles = tf.reshape(tiles, (-1, height, width, 2, 2, 4 * channels))
        shifted = [
            tf.pad(
                tiles[:, :, :, down, right], [[0, 0], [down, 1 - down], [right, 1 - right], [0, 0]]
            )
            for down in (0, 1)
            for right in (0, 1)
        ]
        return tf.nn.depth_to_space(sum(shifted), 2)[:, 1:-1, 1:-1] + bias

    @tf.custom_gradient
    def apply(images: Tensor, kernel: Tensor, bias: Tensor) -> tuple[Tensor, Callable]:
        def gradients(above: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            stride = {"strides": [1, 2, 2, 1], "padding": "SAME"}
            of_kernel = tf.raw_ops.Conv2DBackpropFilter(
                input=above, filter_sizes=kernel.shape, out_backprop=images, **stride
            )
            # Summing the batch first keeps the long axis innermost, which is quicker.
            of_bias = tf.reduce_sum(tf.reduce_sum(above, 0), (0, 1))
            return tf.nn.conv2d(above, kernel, **stride), of_kernel, of_bias

        by_tile = tf.transpose(
            tf.reshape(kernel, (2, 2, 2, 2, channels, depth)), (5, 0, 2, 1, 3, 4)
        )
        tiles = tf.reshape(images, (-1, depth)) @ tf.reshape(by_tile, (depth, -1))
        return fused(overlap, tiles, bias), gradients

    return apply(*map(tf.convert_to_tensor, (images, kernel, bias)))
