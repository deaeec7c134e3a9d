"""What a trained model keeps about its data: typical values, and the held-out outlier scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fondue_tf.records.base import Record


@dataclass(frozen=True)
class Link(Record):
    """How one input depends on the row's other cells. `models.links` has the formula.

    Attributes:
        terms: The features of the other cells that it uses, numbered as in `links.Rows.terms`.
        weights: The coefficients of a constant, the decoder's guess, a linear guess, and each term.
        scale: For a numeric input, the standard deviation of the residual.
        doubt: The part of a guess's error that comes from not knowing the latents.
    """

    terms: tuple[int, ...] = ()
    weights: tuple[float, ...] = (0.0, 1.0, 0.0)
    scale: float = 0.0
    doubt: float = 0.0


@dataclass(frozen=True)
class Scaling(Record):
    """A linear map after which distances between latents match those between their rows.

    It subtracts `centre`, and then multiplies by `matrix`.
    """

    centre: tuple[float, ...]
    matrix: tuple[tuple[float, ...], ...]

    def apply(self, latents: np.ndarray) -> np.ndarray:
        """Return the scaled latents."""
        return ((latents - np.array(self.centre)) @ np.array(self.matrix)).astype(np.float32)

    def undo(self, scaled: np.ndarray) -> np.ndarray:
        """Return the unscaled latents. A direction that was scaled to 0 gets the centre's value."""
        return scaled @ np.linalg.pinv(np.array(self.matrix), 1e-6) + np.array(self.centre)


@dataclass(frozen=True)
class Calibration(Record):
    """Measurements that `sample`, `score` and `impute` need.

    Attributes:
        error_scales: The usual size of each input's error, when a row is redrawn.
        value_centres: The mean of each input.
        value_scales: The standard deviation of each input.
        latent_centre: The mean of the latents.
        whitening: A matrix that gives the centred latents unit variance and no correlation.
        typical: The median of the training rows' sums of squares. A row with this sum scores 0.
        chain: Each column's links to the columns that are drawn before it.
        filling: Each column's links to all the other columns, which fill it in when it is missing.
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
        """Return what a model without links puts in a batch's gaps, given the decoder's guess."""
        return guess
