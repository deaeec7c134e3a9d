"""What a trained model remembers of its rows: what is usual, and how odd the held-out ones are."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fondue_tf.records.base import Record


@dataclass(frozen=True)
class Link(Record):
    """How one input depends on the row's other cells. `models.links` has the formula.

    Attributes:
        terms: What it reads of those.
        weights: Those of a constant, the decoder's guess, a linear guess, and each term.
        scale: For a number, the deviation of what is left.
        doubt: The part of a guess's error that comes from not knowing the latents.
    """

    terms: tuple[int, ...] = ()
    weights: tuple[float, ...] = (0.0, 1.0, 0.0)
    scale: float = 0.0
    doubt: float = 0.0


@dataclass(frozen=True)
class Scaling(Record):
    """What gives latents the distances of their rows: less `centre`, and then times `matrix`."""

    centre: tuple[float, ...]
    matrix: tuple[tuple[float, ...], ...]

    def apply(self, latents: np.ndarray) -> np.ndarray:
        """Return the scaled latents."""
        return ((latents - np.array(self.centre)) @ np.array(self.matrix)).astype(np.float32)

    def undo(self, scaled: np.ndarray) -> np.ndarray:
        """Return the model's own. A direction that was scaled to nothing gets the centre's."""
        return scaled @ np.linalg.pinv(np.array(self.matrix), 1e-6) + np.array(self.centre)


@dataclass(frozen=True)
class Calibration(Record):
    """Measurements that `sample`, `score` and `impute` need.

    Attributes:
        error_scales: The usual size of each input's error, when a row is redrawn.
        value_centres: The mean of each input.
        value_scales: Its deviation.
        latent_centre: The mean of the latents.
        whitening: A matrix that gives the centred latents unit variance and no correlation.
        typical: The median of the training rows' sums of squares, whose score is 0.
        chain: Each column's links to the columns that are drawn before it.
        filling: Its links to all the others, for when it is missing.
        held_out: The scores of the held-out rows, in rising order.
    """

    error_scales: tuple[float, ...]
    value_centres: tuple[float, ...]
    value_scales: tuple[float, ...]
    latent_centre: tuple[float, ...]
    whitening: tuple[tuple[float, ...], ...]
    typical: float
    chain: tuple[tuple[Link, ...], ...] = ()
    filling: tuple[tuple[Link, ...], ...] = ()
    held_out: tuple[float, ...] = ()

    def adjust_outputs(self, outputs: Any) -> Any:
        """Return the decoder's outputs from which a model without links draws its rows."""
        return outputs

    def adjust_guess(self, guess: np.ndarray, model: Any, batch: Any, seed: int) -> np.ndarray:
        """Return what a model without links fills a batch with, given the decoder's guess."""
        return guess
