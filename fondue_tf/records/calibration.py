"""What a trained model remembers of its rows: what is usual, and how odd the held-out ones are."""

from dataclasses import dataclass

from fondue_tf.records.base import Record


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
        offsets: What `sample` adds to the decoder's outputs, if anything.
        input_factor: The lower triangle of the Cholesky factor of the inputs' covariance, by rows.
        linear_share: The weight of the linear guess when a missing number is filled.
        held_out: The scores of the held-out rows, in rising order.
    """

    error_scales: tuple[float, ...]
    value_centres: tuple[float, ...]
    value_scales: tuple[float, ...]
    latent_centre: tuple[float, ...]
    whitening: tuple[tuple[float, ...], ...]
    typical: float
    offsets: tuple[float, ...] = ()
    input_factor: tuple[float, ...] = ()
    linear_share: float = 0.0
    held_out: tuple[float, ...] = ()
