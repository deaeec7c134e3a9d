"""p(z): the standard normal, or a mixture fitted to where a model's latents really lie."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fondue_tf.records.base import Record

_ITERATIONS = 40
_MOST_COMPONENTS = 24
_ROWS_FOR_EACH_VALUE = 5  # rows for each number that a component has
_PSEUDO_ROWS = 2.0  # These keep a small component from shrinking onto its own points.


@dataclass(frozen=True)
class Prior(Record):
    """A mixture of normals in `size` dimensions. With no components, it is the standard normal.

    Attributes:
        weights: The share of each component.
        means: Its mean.
        scales: The lower Cholesky factor of its covariance.
    """

    size: int
    weights: tuple[float, ...] = ()
    means: tuple[tuple[float, ...], ...] = ()
    scales: tuple[tuple[tuple[float, ...], ...], ...] = ()

    @classmethod
    def fit(cls, points: np.ndarray, rows: int, rng: np.random.Generator) -> Self:
        """Fit as many normals as the independent `rows` behind the points allow, by EM.

        scikit-learn's takes several times as long, and a search fits one for each size.
        """
        count, size = points.shape
        values = (size + 1) * (size + 2) // 2
        components = int(np.clip(rows // (_ROWS_FOR_EACH_VALUE * values), 1, _MOST_COMPONENTS))
        centres = points[rng.choice(count, components, replace=False)]
        distances = np.square(centres).sum(axis=1)[:, None] - 2 * centres @ points.T
        belongs = (distances == distances.min(axis=0)).astype(points.dtype)
        pseudo_count = _PSEUDO_ROWS * count / rows
        typical = pseudo_count * np.eye(size) * components ** (-2 / size)
        for _ in range(_ITERATIONS if components > 1 else 1):
            sizes = belongs.sum(axis=1) + 1e-6
            means = belongs @ points / sizes[:, None]
            centred = points - means[:, None]
            scatter = (belongs[:, :, None] * centred).transpose(0, 2, 1) @ centred
            scales = np.linalg.cholesky((scatter + typical) / (sizes + pseudo_count)[:, None, None])
            prior = cls(size, sizes / sizes.sum(), means, scales)  # type: ignore[arg-type]
            logs = prior._by_component(points)
            belongs = np.exp(logs - logs.max(axis=0))
            belongs /= belongs.sum(axis=0)
        return cls.from_dict(prior.to_dict())

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw some points."""
        if not self.weights:
            return rng.standard_normal((count, self.size), np.float32)
        weights, means, scales = map(np.array, (self.weights, self.means, self.scales))
        chosen = rng.choice(len(weights), count, p=weights / weights.sum())
        points = rng.standard_normal((count, self.size))
        for number, (mean, scale) in enumerate(zip(means, scales, strict=True)):
            points[chosen == number] = mean + points[chosen == number] @ scale.T
        return points.astype(np.float32)

    def log_prob(self, points: np.ndarray) -> np.ndarray:
        """Return the log density at each point."""
        if not self.weights:
            return -0.5 * (np.square(points).sum(axis=1) + self.size * np.log(2 * np.pi))
        return np.logaddexp.reduce(self._by_component(points), axis=0)

    def kl(self, normal_kl: np.ndarray, sampled: np.ndarray) -> np.ndarray:
        """Estimate each row's KL from this prior.

        Args:
            normal_kl: Its exact KL from the standard normal.
            sampled: Draws from its posterior, as (draws, rows, size).
        """
        points = sampled.reshape(-1, self.size)
        change = Prior(self.size).log_prob(points) - self.log_prob(points)
        return normal_kl + change.reshape(len(sampled), -1).mean(axis=0)

    def _by_component(self, points: np.ndarray) -> np.ndarray:
        """Return each component's log density plus its log weight, as (components, points)."""
        weights, means, scales = map(np.array, (self.weights, self.means, self.scales))
        white = (points - means[:, None]) @ np.linalg.inv(scales).transpose(0, 2, 1)
        sizes = np.log(np.sqrt(2 * np.pi) * np.diagonal(scales, axis1=1, axis2=2)).sum(axis=1)
        return (np.log(weights) - sizes)[:, None] - 0.5 * np.einsum("knd,knd->kn", white, white)
