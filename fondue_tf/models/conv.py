"""Convolutional networks for images of any size. The defaults are FONDUE's Table 3."""

import math
from collections.abc import Sequence
from typing import Any

from keras import layers, ops

from fondue_tf import backend
from fondue_tf.backend import Tensor
from fondue_tf.models.networks import Decoder, Encoder, seeded, serializable

_HALVING = {"strides": 2, "padding": "same", "data_format": "channels_last"}
_FEW_CHANNELS = 3


class Conv2DTranspose(layers.Conv2DTranspose):
    """Keras's layer with a 4×4 kernel and a stride of 2, trained faster where oneDNN is slow.

    It has the same name, since a saved model files a stage's weights under that of its class.
    """

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if training and self.compute_dtype == "float32" and not backend.prefers_xla(True):
            if tuple(inputs.shape[1:3]) == (1, 1):  # One pixel meets only the kernel's middle.
                middle = ops.einsum("ni,hwoi->nhwo", inputs[:, 0, 0], self.kernel[1:3, 1:3])
                return self.activation(middle + self.bias)
            if self.filters <= _FEW_CHANNELS:
                return self.activation(backend.doubled(inputs, self.kernel, self.bias))
        return super().call(inputs)


@serializable
class ConvEncoder(Encoder):
    """`conv_1`, `conv_2`, …, each halving the image, then `dense_1`.

    Args:
        last_kernel_size: The kernel of the last two convolutions. Table 3 has 4, and its authors'
            code has 2.
        seed: Fixes the first weights.
        filters: Those of each convolution.
        units: The width of `dense_1`.
    """

    def __init__(
        self,
        last_kernel_size: int = 4,
        seed: int = 0,
        filters: Sequence[int] = (32, 32, 64, 64),
        units: int = 256,
        **kwargs: Any,
    ) -> None:
        sizes = [(n, 4) for n in filters[:-2]] + [(n, last_kernel_size) for n in filters[-2:]]
        stages = [
            layers.Conv2D(*size, activation="relu", **_HALVING, **seeded(f"conv_{number}", seed))
            for number, size in enumerate(sizes, 1)
        ]
        stages.append(layers.Flatten("channels_last", name="flatten", dtype="float32"))
        stages.append(layers.Dense(units, "relu", **seeded("dense_1", seed)))
        super().__init__(stages, **kwargs)


@serializable
class ConvDecoder(Decoder):
    """`dense_1` and `dense_2`, then `deconv_1`, … and `output`, each doubling the image.

    A side that the doublings can't reach is drawn larger and cropped. Table 3 ends in a ReLU,
    which is a slip: logits must be free to be negative.
    """

    def __init__(
        self,
        output_shape: Sequence[int],
        seed: int = 0,
        filters: Sequence[int] = (64, 32, 32),
        units: int = 256,
        **kwargs: Any,
    ) -> None:
        *sides, channels = output_shape
        growth = 2 ** (len(filters) + 1)
        start = (*(math.ceil(side / growth) for side in sides), 64)
        stages = [
            layers.Dense(units, "relu", **seeded("dense_1", seed)),
            layers.Dense(math.prod(start), "relu", **seeded("dense_2", seed)),
            layers.Reshape(start, name="reshape", dtype="float32"),
        ]
        for number, count in enumerate(filters, 1):
            named = seeded(f"deconv_{number}", seed)
            stages.append(Conv2DTranspose(count, 4, activation="relu", **_HALVING, **named))
        stages.append(Conv2DTranspose(channels, 4, **_HALVING, **seeded("output", seed)))
        # The encoder's padding puts the odd pixel at the bottom and right. Crop the same way.
        excess = [-side % growth for side in sides]
        if any(excess):
            margins = [(extra // 2, extra - extra // 2) for extra in excess]
            stages.append(layers.Cropping2D(margins, "channels_last", name="crop", dtype="float32"))
        super().__init__(stages, **kwargs)
