"""The datasets of the study. Defaults were chosen on the `tuning` ones alone."""

import functools
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn import datasets


class Case(NamedTuple):
    """A dataset. With no `make`, it is a paper's, and must be prepared or given as a file."""

    role: str
    make: Callable[[], Any] | None = None
    factors: int | None = None


def generate(
    factors: int, columns: int, rows: int, kinds: tuple[str, ...], seed: int
) -> np.ndarray:
    """A table whose columns are smooth functions of independent normal factors.

    `curved` passes them through a layer of tanh. `clustered` draws them around five centres.
    `noisy` adds noise of 0.3 of each column's deviation, where the others have 0.02. `units` gives
    each column a scale from 0.001 to 1,000, and an offset.
    """
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, factors))
    if "clustered" in kinds:
        values = (values + rng.normal(size=(5, factors))[rng.integers(5, size=rows)]) / np.sqrt(2)
    if "curved" in kinds:
        weights = rng.normal(size=(factors, 8 * factors)) / np.sqrt(factors)
        values = np.tanh(values @ weights + rng.normal(0, 0.5, 8 * factors))
    values = values @ rng.normal(size=(values.shape[1], columns))
    noise = rng.normal(0, 0.3 if "noisy" in kinds else 0.02, values.shape)
    values = values / values.std(axis=0) + noise
    if "units" in kinds:
        values = (values + rng.normal(0, 9, columns)) * 10 ** rng.uniform(-3, 3, columns)
    return values.astype(np.float32)


def _table(role: str, factors: int, columns: int, rows: int, *kinds: str) -> tuple[str, Case]:
    name = "_".join([f"{factors}in{columns}x{rows}", *kinds])
    make = functools.partial(generate, factors, columns, rows, kinds, zlib.crc32(name.encode()))
    return name, Case(role, make, factors)


def _real(role: str, name: str) -> tuple[str, Case]:
    return name, Case(role, lambda: getattr(datasets, f"load_{name}")().data)


CASES = dict(
    [
        _table("tuning", 2, 5, 2000, "curved"),
        _table("tuning", 8, 100, 5000, "curved", "units"),
        _table("tuning", 12, 500, 5000, "curved", "noisy"),
        _table("tuning", 20, 100, 5000),
        _table("tuning", 5, 2000, 2000, "curved"),
        _real("tuning", "wine"),
        ("sprites", Case("tuning", lambda: "sprites")),
        ("mnist", Case("tuning")),
        _table("confirming", 3, 12, 500, "curved", "units"),
        _table("confirming", 6, 40, 500, "noisy"),
        _table("confirming", 10, 50, 5000, "curved", "clustered"),
        _table("confirming", 15, 200, 5000, "curved", "units"),
        _table("confirming", 4, 1000, 2000, "noisy", "clustered"),
        _real("confirming", "breast_cancer"),
        _real("confirming", "diabetes"),
        ("dsprites", Case("confirming")),
        ("cifar10", Case("confirming")),
    ]
)
