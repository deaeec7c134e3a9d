"""Images as their principal components, so that a model's cost doesn't grow with the pixels."""

import base64
import functools
import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from fondue_tf.data.components import flat_blocks, principal_components
from fondue_tf.data.dataset import Part
from fondue_tf.errors import ConfigError
from fondue_tf.preprocessing.base import Linear, check_varies
from fondue_tf.preprocessing.batch import Batch
from fondue_tf.preprocessing.images import ImageScaling

# The noise variance, as a share of the images' total variance. A direction needs about this share
# to be worth a latent, which is near what a Bernoulli likelihood requires on ordinary photographs.
NOISE_SHARE = 1 / 1024

_COMPONENTS = 256
_FITTED = 4_000  # The most images on which the components are fitted.


@dataclass(frozen=True)
class ImageComponents(ImageScaling):
    """Projects images on their leading components, turned so that each has a variance near 1.

    A batch's targets are the squared length of what the components leave out.

    Attributes:
        gain: What the components are multiplied by.
        noise: The variance of each one's noise.
        strong: How many stand out from the noise, which is about what a linear model needs.
        packed: The mean image and then each axis, as float16 in Base64.
    """

    kind = "components"

    gain: float = 1.0
    noise: float = 1.0
    strong: int = 1
    packed: str = field(default="", repr=False)

    @classmethod
    def fit(cls, part: Part) -> Self:
        if not part.data.is_image:
            raise ConfigError(
                f"`likelihood=components` is for images, and {part.data.name} is a table. Drop it, "
                "or if the rows are images, say how large, as in --shape=28,28."
            )
        scaling = ImageScaling.stretching(part)
        found = principal_components(part, scaling.floats, _COMPONENTS, _FITTED)
        check_varies(found.total > 0, part)
        # A random rotation gives every input about the same variance. That suits Adam, which moves
        # all weights at about the same rate.
        count, square = len(found.variances), 1 / float(found.variances.mean())
        turn = np.linalg.qr(np.random.default_rng(0).standard_normal((count, count), "f4")).Q
        packed = np.vstack([found.mean, turn @ found.axes.T]).astype("<f2").tobytes()
        # If the images are grainy or few, most components are noise and exceed NOISE_SHARE. Their
        # median variance is then the better noise level.
        noise = max(NOISE_SHARE * found.total, float(np.median(found.variances)))
        return cls(
            **vars(scaling),
            gain=math.sqrt(square),
            noise=noise * square,
            strong=int(np.sum(found.variances > 2 * noise)),
            packed=base64.b64encode(packed).decode(),
        )

    @property
    def centre(self) -> np.ndarray:
        """The mean of the mapped images, flattened."""
        return self._arrays[0]

    @property
    def projection(self) -> np.ndarray:
        """What the centred pixels are multiplied by, as (pixels, components)."""
        return self._arrays[1]

    @property
    def output_shape(self) -> tuple[int, ...]:
        return self.projection.shape[1:]

    def apply(self, batch: np.ndarray) -> np.ndarray:
        return (self.floats(batch).reshape(len(batch), -1) - self.centre) @ self.projection

    def batch(self, part: Part, hidden: np.ndarray | None = None) -> Batch:
        inputs, squares = [], []
        for block in flat_blocks(part, self.floats):
            block -= self.centre
            inputs.append(block @ self.projection)
            squares.append(self.gain**2 * np.vecdot(block, block) - np.vecdot(*inputs[-1:] * 2))
        return Batch(np.vstack(inputs), np.hstack(squares).clip(min=0)[:, None])

    def undo(self, batch: np.ndarray) -> np.ndarray:
        pixels = (batch / np.float32(self.gain**2)) @ self.projection.T + self.centre
        return super().undo(pixels.clip(0, 1).reshape(-1, *self.shape))

    def linear(self, batch: Batch) -> Linear:
        count = batch.inputs.shape[1]
        return Linear(batch.inputs, np.arange(count), np.full(count, self.noise))

    def residuals(self, batch: Batch, redrawn: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each component's error and value. The error outside all components is shared."""
        outside = batch.targets / redrawn.shape[1]
        return np.sqrt(np.square(batch.inputs - redrawn) + outside), batch.inputs

    def describe(self) -> str:
        return f"{super().describe()}; {self.output_shape[0]} principal components"

    @functools.cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray]:
        rows = np.frombuffer(base64.b64decode(self.packed), "<f2").astype(np.float32)
        rows = rows.reshape(-1, math.prod(self.shape))
        return rows[0].copy(), rows[1:].T * np.float32(self.gain)
