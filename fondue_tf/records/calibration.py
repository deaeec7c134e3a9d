"""What a trained model remembers of its rows: where their latents lie, and how odd they are."""

from dataclasses import dataclass

import numpy as np

from fondue_tf.records.base import Record


@dataclass(frozen=True)
class Mixture(Record):
    """A mixture of normals.

    Attributes:
        weights: The share of each component.
        means: Its mean.
        scales: The lower Cholesky factor of its covariance.
    """

    weights: tuple[float, ...]
    means: tuple[tuple[float, ...], ...]
    scales: tuple[tuple[tuple[float, ...], ...], ...]

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw some points."""
        weights, means, scales = map(np.array, (self.weights, self.means, self.scales))
        chosen = rng.choice(len(weights), count, p=weights / weights.sum())
        points = rng.standard_normal((count, means.shape[1]))
        for number, (mean, scale) in enumerate(zip(means, scales, strict=True)):
            points[chosen == number] = mean + points[chosen == number] @ scale.T
        return points

    def log_densities(self, points: np.ndarray) -> np.ndarray:
        """Return each component's log density plus its log weight, as (components, points)."""
        weights, means, scales = map(np.array, (self.weights, self.means, self.scales))
        white = (points - means[:, None]) @ np.linalg.inv(scales).transpose(0, 2, 1)
        sizes = np.log(np.sqrt(2 * np.pi) * np.diagonal(scales, axis1=1, axis2=2)).sum(axis=1)
        return (np.log(weights) - sizes)[:, None] - 0.5 * np.einsum("knd,knd->kn", white, white)

    def log_density(self, points: np.ndarray) -> np.ndarray:
        """Return the log density at each point."""
        return np.logaddexp.reduce(self.log_densities(points), axis=0)


@dataclass(frozen=True)
class Calibration(Record):
    """Measurements that `sample`, `score` and `impute` need.

    Attributes:
        latents: The distribution of the training rows' latents, or None to use the prior.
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

    latents: Mixture | None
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
