"""The manifolds on which the estimators are scored.

`USUAL` is the field's benchmark, and other draws of it guided the design of the calibrated
estimator. `HELD_OUT` was fixed before that work began, and played no part in it.
"""

import functools
import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from skdim.datasets import BenchmarkManifolds

Generator = np.random.Generator


class Manifold(NamedTuple):
    """A name, the true dimension, and a function from a generator and a count to points."""

    name: str
    dimension: int
    points: Callable[[Generator, int], np.ndarray]

    def sample(self, n_rows: int, draw: int, noise: float = 0.0) -> np.ndarray:
        """Draw points. `noise` is its deviation over that of the typical column."""
        rng = np.random.default_rng([zlib.crc32(self.name.encode()), n_rows, draw])
        points = self.points(rng, n_rows)
        deviation = noise * np.sqrt(points.var(axis=0).mean())
        return points + deviation * rng.normal(size=points.shape)


def _of_scikit_dimension(name: str) -> Manifold:
    dimension, columns, _ = BenchmarkManifolds().truth.loc[name]

    def points(rng: Generator, n: int) -> np.ndarray:
        source = BenchmarkManifolds(int(rng.integers(2**31)))
        return source.generate(name, n, dim=columns, d=dimension)

    return Manifold(name, int(dimension), points)


def _frames(rng: Generator, n: int, *, size: int, vectors: int) -> np.ndarray:
    """Draw sets of orthonormal vectors, uniformly."""
    q, r = np.linalg.qr(rng.normal(size=(n, size, vectors)))
    return q * np.sign(np.diagonal(r, axis1=1, axis2=2))[:, None]


def _rotations(rng: Generator, n: int, *, size: int) -> np.ndarray:
    frames = _frames(rng, n, size=size, vectors=size)
    frames[:, :, 0] *= np.linalg.det(frames)[:, None]
    return frames.reshape(n, -1)


def _planes(rng: Generator, n: int) -> np.ndarray:
    """Draw the projections onto planes in five dimensions."""
    frames = _frames(rng, n, size=5, vectors=2)
    return (frames @ frames.mT).reshape(n, -1)


def _klein_bottle(rng: Generator, n: int) -> np.ndarray:
    u, v = rng.uniform(0, 2 * np.pi, (2, n))
    ring = 2 + np.cos(v)
    twist = [np.sin(v) * np.cos(u / 2), np.sin(v) * np.sin(u / 2)]
    return np.stack([ring * np.cos(u), ring * np.sin(u), *twist], axis=1)


def _rank_two_matrices(rng: Generator, n: int) -> np.ndarray:
    return (rng.normal(size=(n, 5, 2)) @ rng.normal(size=(n, 2, 5))).reshape(n, -1)


def _shares(rng: Generator, n: int) -> np.ndarray:
    return rng.dirichlet(np.ones(31), n)


def _arm(rng: Generator, n: int) -> np.ndarray:
    """Draw the places of the joints of an arm that has five hinges."""
    angles = rng.uniform(-1, 1, (n, 5)).cumsum(axis=1)
    return np.hstack([np.cos(angles).cumsum(axis=1), np.sin(angles).cumsum(axis=1)])


def _blobs(rng: Generator, n: int) -> np.ndarray:
    """Draw images of 12 × 12 of a blob, which has a place and a width."""
    x, y = rng.uniform(3, 8, (2, n, 1))
    width = rng.uniform(1, 2.5, (n, 1))
    rows, columns = np.divmod(np.arange(144), 12)
    return np.exp(-((rows - y) ** 2 + (columns - x) ** 2) / (2 * width**2))


def _oscillations(rng: Generator, n: int) -> np.ndarray:
    """Draw damped waves, which have a height, a decay, a frequency and a phase."""
    height, decay, frequency, phase = rng.uniform([1, 0, 6, 0], [2, 2, 12, np.pi], (n, 4)).T
    time = np.linspace(0, 1, 50)[:, None]
    return (height * np.exp(-decay * time) * np.sin(frequency * time + phase)).T


def _network(rng: Generator, n: int, *, latents: int) -> np.ndarray:
    """Draw the outputs of a random ReLU network with two hidden layers."""
    values = rng.normal(size=(n, latents))
    for _ in range(2):
        values = np.maximum(values @ rng.normal(size=(values.shape[1], 200)), 0)
    return values @ rng.normal(size=(200, 100))


# The 15 of Campadelli et al. (2015) on which Benkő et al. (2022) compare estimators.
USUAL = tuple(
    _of_scikit_dimension(name)
    for name in (
        *("M1_Sphere", "M2_Affine_3to5", "M3_Nonlinear_4to6", "M4_Nonlinear", "M5b_Helix2d"),
        *("M6_Nonlinear", "M7_Roll", "M9_Affine", "M10a_Cubic", "M10b_Cubic", "M10c_Cubic"),
        *("M10d_Cubic", "M11_Moebius", "M12_Norm", "M13b_Spiral"),
    )
)

# The other nine of scikit-dimension, and eleven from geometry and from models of data.
HELD_OUT = (
    *map(_of_scikit_dimension, ("M5a_Helix1d", "M8_Nonlinear", "M13a_Scurve", "Mbeta")),
    *map(_of_scikit_dimension, ("Mn1_Nonlinear", "Mn2_Nonlinear")),
    *map(_of_scikit_dimension, ("Mp1_Paraboloid", "Mp2_Paraboloid", "Mp3_Paraboloid")),
    Manifold("Klein bottle", 2, _klein_bottle),
    Manifold("Rotations in 3D", 3, functools.partial(_rotations, size=3)),
    Manifold("Rotations in 5D", 10, functools.partial(_rotations, size=5)),
    Manifold("Planes in 5D", 6, _planes),
    Manifold("Matrices of rank 2", 16, _rank_two_matrices),
    Manifold("31 shares of a whole", 30, _shares),
    Manifold("Jointed arm", 5, _arm),
    Manifold("Images of a blob", 3, _blobs),
    Manifold("Damped waves", 4, _oscillations),
    Manifold("ReLU network of 8", 8, functools.partial(_network, latents=8)),
    Manifold("ReLU network of 32", 32, functools.partial(_network, latents=32)),
)
