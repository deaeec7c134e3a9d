"""What a trained model remembers of its rows: what is usual, and how odd the held-out ones are."""

from dataclasses import dataclass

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
class Calibration(Record):
    """Measurements that `sample`, `score` and `impute` need.

    Attributes:
        error_scales: The usual size of each input's error, when a row is redrawn.
        value_centres: The mean of each input.
        value_scales: Its deviation.
        latent_centre: The mean of the latents.
        whitening: A matrix that gives the centred latents unit variance and no correlation.
        typical: The median of the training rows' sums of squares, whose score is 0.
        offsets: What `sample` adds to the decoder's outputs, in a model without links.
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
    offsets: tuple[float, ...] = ()
    chain: tuple[tuple[Link, ...], ...] = ()
    filling: tuple[tuple[Link, ...], ...] = ()
    held_out: tuple[float, ...] = ()
