"""Fits the distribution that a model's latents really have, which is seldom quite the prior."""

import numpy as np

from fondue_tf.records.calibration import Mixture

_ITERATIONS = 40
_MOST_COMPONENTS = 24
_ROWS_FOR_EACH_VALUE = 5  # rows for each number that a component has
_PRIOR_ROWS = 2.0


def fit_mixture(points: np.ndarray, rows: int, rng: np.random.Generator) -> Mixture:
    """Fit as many normals as the distinct `rows` behind the points allow, by EM.

    scikit-learn's takes several times as long, and a search fits one for each size.
    """
    count, size = points.shape
    values = (size + 1) * (size + 2) // 2
    components = int(np.clip(rows // (_ROWS_FOR_EACH_VALUE * values), 1, _MOST_COMPONENTS))
    centres = points[rng.choice(count, components, replace=False)]
    distances = np.square(centres).sum(axis=1)[:, None] - 2 * centres @ points.T
    belongs = (distances == distances.min(axis=0)).astype(points.dtype)
    # A few imagined points keep a small component from shrinking onto its own.
    imagined = _PRIOR_ROWS * count / rows
    typical = imagined * np.eye(size) * components ** (-2 / size)
    for _ in range(_ITERATIONS if components > 1 else 1):
        sizes = belongs.sum(axis=1) + 1e-6
        means = belongs @ points / sizes[:, None]
        centred = points - means[:, None]
        scatter = (belongs[:, :, None] * centred).transpose(0, 2, 1) @ centred
        scales = np.linalg.cholesky((scatter + typical) / (sizes + imagined)[:, None, None])
        mixture = Mixture(sizes / sizes.sum(), means, scales)  # type: ignore[arg-type]
        logs = mixture.log_densities(points)
        belongs = np.exp(logs - logs.max(axis=0))
        belongs /= belongs.sum(axis=0)
    return Mixture.from_dict(mixture.to_dict())
