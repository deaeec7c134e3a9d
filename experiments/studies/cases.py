"""The images of the study, and the tables on which `make sensitivity` varies the noise scale."""

import functools
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn import datasets


class Case(NamedTuple):
    """A dataset. With no `make`, it is real, and must be prepared or given as a file."""

    make: Callable[[], Any] | None = None


def generate(
    factors: int, columns: int, rows: int, kinds: tuple[str, ...], seed: int
) -> np.ndarray:
    """A table whose columns are smooth functions of independent normal factors.

    `curved` passes them through a layer of tanh. `units` gives each column a scale from 0.001 to
    1,000, and an offset.
    """
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, factors))
    if "curved" in kinds:
        weights = rng.normal(size=(factors, 8 * factors)) / np.sqrt(factors)
        values = np.tanh(values @ weights + rng.normal(0, 0.5, 8 * factors))
    values = values @ rng.normal(size=(values.shape[1], columns))
    noise = rng.normal(0, 0.02, values.shape)
    values = values / values.std(axis=0) + noise
    if "units" in kinds:
        values = (values + rng.normal(0, 9, columns)) * 10 ** rng.uniform(-3, 3, columns)
    return values.astype(np.float32)


def _table(factors: int, columns: int, rows: int, *kinds: str) -> tuple[str, Case]:
    name = "_".join([f"{factors}in{columns}x{rows}", *kinds])
    seed = zlib.crc32(name.encode())
    return name, Case(functools.partial(generate, factors, columns, rows, kinds, seed))


IMAGES = {"sprites": Case(lambda: "sprites")} | dict.fromkeys(
    ("mnist", "dsprites", "cifar10", "flowers102", "celeba", "coil20", "isomap_faces", "teapot"),
    Case(),
)
CASES = IMAGES | dict(
    [
        _table(8, 100, 5000, "curved", "units"),
        _table(5, 2000, 2000, "curved"),
        ("wine", Case(lambda: datasets.load_wine().data)),
    ]
)
