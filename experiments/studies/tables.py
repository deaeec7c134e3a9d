"""Generated tables whose number of factors is known.

Each kind is a function of a seed. The defaults of `prune` are chosen on the `tuning` kinds and
then checked on the `confirming` ones. The generators were fixed before any tuning: add a kind
rather than change one. Those with derived columns or dependent rows are in `structured.py`.
"""

import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

Maker = Callable[[Generator, int], np.ndarray | pd.DataFrame]


class Kind(NamedTuple):
    """A kind of table: its name, its role in the study, and its true number of factors."""

    name: str
    role: str
    factors: int
    maker: Maker

    def make(self, seed: int) -> pd.DataFrame:
        """Generate the table of this kind for a seed."""
        rng = np.random.default_rng([zlib.crc32(self.name.encode()), seed])
        table = pd.DataFrame(self.maker(rng, self.factors)).reset_index(drop=True)
        return table.rename(columns=lambda name: name if isinstance(name, str) else f"x{name}")


KINDS: dict[str, Kind] = {}


def kind(role: str, factors: int) -> Callable[[Maker], Maker]:
    def register(maker: Maker) -> Maker:
        KINDS[maker.__name__] = Kind(maker.__name__, role, factors, maker)
        return maker

    return register


def _standardise(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / values.std(axis=0)


def noisy(rng: Generator, values: np.ndarray, noise: float | np.ndarray) -> np.ndarray:
    """Standardise each column and add normal noise of the given deviation."""
    return _standardise(values) + noise * rng.normal(size=values.shape)


def linear(rng: Generator, factors: int, rows: int, columns: int) -> np.ndarray:
    return rng.normal(size=(rows, factors)) @ rng.normal(size=(factors, columns))


def curved(rng: Generator, scores: np.ndarray, columns: int, gain: float = 1.0) -> np.ndarray:
    """Pass the factors through a layer of tanh. A greater gain bends them more."""
    factors = scores.shape[1]
    weights = gain * rng.normal(size=(factors, 8 * factors)) / np.sqrt(factors)
    hidden = np.tanh(scores @ weights + rng.normal(0, 0.5 * gain, 8 * factors))
    return hidden @ rng.normal(size=(8 * factors, columns))


def survey_items(
    rng: Generator, factors: int, rows: int, columns: int, loadings: tuple[float, float]
) -> np.ndarray:
    """Make items of unit variance that each measure one of several correlated traits."""
    traits = np.sqrt(0.8) * rng.normal(size=(rows, factors))
    traits += np.sqrt(0.2) * rng.normal(size=(rows, 1))
    loading = rng.uniform(*loadings, columns) * rng.choice([-1, 1], columns)
    own = np.sqrt(1 - loading**2) * rng.normal(size=(rows, columns))
    return loading * traits[:, np.arange(columns) % factors] + own


def rate(rng: Generator, values: np.ndarray, levels: int) -> np.ndarray:
    """Cut each column into ratings from 1 to `levels`, around a centre of its own."""
    cuts = np.linspace(-2, 2, levels + 1)[1:-1]
    return 1 + np.digitize(values + rng.uniform(-0.8, 0.8, values.shape[1]), cuts)


@kind("tuning", 0)
def noise_normal(rng: Generator, factors: int) -> np.ndarray:
    """Make independent normal columns."""
    return rng.normal(size=(2000, 30))


@kind("confirming", 0)
def noise_skewed(rng: Generator, factors: int) -> np.ndarray:
    """Make independent columns that are skewed or have heavy tails."""
    size = (1500, 8)
    draws = [rng.exponential(size=size), rng.lognormal(size=size), rng.standard_t(3, size)]
    return np.hstack([*draws, rng.poisson(1.0, size)])


@kind("tuning", 5)
def survey(rng: Generator, factors: int) -> np.ndarray:
    """Make 40 noisy items that measure correlated traits."""
    return survey_items(rng, factors, 1500, 40, (0.5, 0.8))


@kind("confirming", 4)
def ratings(rng: Generator, factors: int) -> np.ndarray:
    """Make a survey that is answered from 1 to 5."""
    return rate(rng, survey_items(rng, factors, 1500, 28, (0.55, 0.85)), 5)


@kind("tuning", 3)
def yes_no(rng: Generator, factors: int) -> np.ndarray:
    """Make a survey that is answered with 0 or 1."""
    return rate(rng, survey_items(rng, factors, 2000, 36, (0.6, 0.9)), 2) - 1


@kind("tuning", 4)
def noise_columns(rng: Generator, factors: int) -> np.ndarray:
    """Put 20 columns that have factors beside 60 of pure noise."""
    real = noisy(rng, linear(rng, factors, 2000, 20), 0.3)
    return rng.permutation(np.hstack([real, rng.normal(size=(2000, 60))]), axis=1)


@kind("tuning", 8)
def wide(rng: Generator, factors: int) -> np.ndarray:
    """Make a table with more columns than rows."""
    return noisy(rng, linear(rng, factors, 300, 1000), 1.0)


@kind("confirming", 5)
def wide_curved(rng: Generator, factors: int) -> np.ndarray:
    """Make a gently curved table with more columns than rows."""
    return noisy(rng, curved(rng, rng.normal(size=(400, factors)), 500, 0.5), 1.0)


@kind("confirming", 3)
def weak(rng: Generator, factors: int) -> np.ndarray:
    """Make items that share only 10 to 20% of their variance."""
    return survey_items(rng, factors, 3000, 45, (0.32, 0.45))


@kind("tuning", 6)
def falling(rng: Generator, factors: int) -> np.ndarray:
    """Make each factor 0.55 times as strong as the one before, with little noise."""
    scores = rng.normal(size=(2000, factors)) * 0.55 ** np.arange(factors)
    return noisy(rng, scores @ rng.normal(size=(factors, 30)), 0.05)


@kind("tuning", 3)
def bent(rng: Generator, factors: int) -> np.ndarray:
    """Make columns that are sine waves of bounded factors, so that most are not monotone."""
    scores = rng.uniform(-1, 1, (4000, factors))
    angles = scores @ rng.normal(0, 1.3, (factors, 24)) + rng.uniform(0, 2 * np.pi, 24)
    return noisy(rng, np.sin(angles), 0.1)


@kind("confirming", 2)
def bent_sheet(rng: Generator, factors: int) -> np.ndarray:
    """Bend a sheet into an S, and show it in 12 columns."""
    along, across = rng.uniform(-1, 1, (factors, 3000))
    angle = 1.25 * np.pi * along
    points = np.stack([np.sin(angle), across, np.sign(angle) * (np.cos(angle) - 1)], axis=1)
    return noisy(rng, points @ rng.normal(size=(3, 12)), 0.1)


@kind("confirming", 5)
def curved_unequal(rng: Generator, factors: int) -> np.ndarray:
    """Make curved columns whose noise runs from 0.05 to 1 of their deviation."""
    values = curved(rng, rng.normal(size=(3000, factors)), 40)
    return noisy(rng, values, np.geomspace(0.05, 1, 40))


@kind("confirming", 30)
def many_factors(rng: Generator, factors: int) -> np.ndarray:
    """Mix many factors into 120 columns."""
    return noisy(rng, linear(rng, factors, 4000, 120), 0.3)


@kind("tuning", 4)
def spectra(rng: Generator, factors: int) -> np.ndarray:
    """Make spectra of three peaks. Their heights vary, and so does the place of the middle one."""
    axis = np.linspace(0, 1, 100)
    heights = rng.uniform(0.5, 1.5, (factors - 1, 1500, 1))
    places: list[float | np.ndarray] = [0.25, rng.uniform(0.42, 0.58, (1500, 1)), 0.75]
    peaks = [np.exp(-0.5 * ((axis - place) / 0.07) ** 2) for place in places]
    values = sum(height * peak for height, peak in zip(heights, peaks, strict=True))
    return values + rng.normal(0, 0.02, (1500, 100))


@kind("confirming", 4)
def log_normal(rng: Generator, factors: int) -> np.ndarray:
    """Make positive, skewed columns in very different units."""
    logs = noisy(rng, linear(rng, factors, 2000, 30), 0.3)
    return np.exp(logs * rng.uniform(0.5, 1.5, 30) + rng.uniform(-5, 5, 30))


@kind("tuning", 5)
def wild_cells(rng: Generator, factors: int) -> np.ndarray:
    """Replace 1% of the cells by values up to 50 deviations away."""
    values = noisy(rng, linear(rng, factors, 2000, 30), 0.3)
    return np.where(rng.random(values.shape) < 0.01, rng.uniform(-50, 50, values.shape), values)


@kind("confirming", 5)
def missing(rng: Generator, factors: int) -> np.ndarray:
    """Leave out 30% of the cells at random."""
    values = noisy(rng, linear(rng, factors, 2500, 30), 0.3)
    return np.where(rng.random(values.shape) < 0.3, np.nan, values)


@kind("tuning", 4)
def mixed(rng: Generator, factors: int) -> pd.DataFrame:
    """Mix real, skewed, rated, yes/no and count columns with categories in text, 5% missing."""
    scores = rng.normal(size=(2500, factors))
    values = noisy(rng, scores @ rng.normal(size=(factors, 24)), 0.4)
    real, skewed, rated, binary, counts = np.split(values, [8, 12, 17, 21], axis=1)
    parts = [real, np.exp(skewed), rate(rng, rated, 5), binary > 0.5, rng.poisson(np.exp(counts))]
    table = pd.DataFrame(np.hstack(parts))
    for column, levels in enumerate([3, 4, 6, 12], start=24):
        logits = scores @ rng.normal(size=(factors, levels)) + rng.gumbel(size=(2500, levels))
        table[column] = [f"level {level}" for level in logits.argmax(axis=1)]
    return table.mask(rng.random(table.shape) < 0.05)


@kind("confirming", 3)
def zero_heavy(rng: Generator, factors: int) -> np.ndarray:
    """Make amounts that are zero in 30 to 75% of the rows."""
    values = noisy(rng, linear(rng, factors, 2000, 25), 0.4)
    return np.expm1(np.maximum(values - rng.uniform(-0.5, 0.7, 25), 0))


@kind("tuning", 3)
def few_rows(rng: Generator, factors: int) -> np.ndarray:
    """Make a survey of only 200 rows."""
    return survey_items(rng, factors, 200, 18, (0.6, 0.85))


@kind("confirming", 4)
def few_rows_curved(rng: Generator, factors: int) -> np.ndarray:
    """Make a gently curved table of only 300 rows."""
    return noisy(rng, curved(rng, rng.normal(size=(300, factors)), 25, 0.6), 0.3)


@kind("confirming", 4)
def clusters(rng: Generator, factors: int) -> np.ndarray:
    """Draw the factors around six centres, so that the clusters add no dimension."""
    centres = rng.normal(0, 2.5, (6, factors))
    scores = centres[rng.integers(6, size=3000)] + rng.normal(size=(3000, factors))
    return noisy(rng, scores @ rng.normal(size=(factors, 30)), 0.2)


@kind("tuning", 10)
def large(rng: Generator, factors: int) -> np.ndarray:
    """Make a curved table of 5,000 rows and 100 columns."""
    return noisy(rng, curved(rng, rng.normal(size=(5000, factors)), 100), 0.2)


@kind("tuning", 4)
def curved_clean(rng: Generator, factors: int) -> np.ndarray:
    """Make curved columns with almost no noise."""
    return noisy(rng, curved(rng, rng.normal(size=(3000, factors)), 20), 0.02)


@kind("tuning", 6)
def six_factors(rng: Generator, factors: int) -> np.ndarray:
    """Mix a few factors into 300 columns, for the time of `hundred_factors` to be set against."""
    return noisy(rng, linear(rng, factors, 4000, 300), 0.3)


@kind("confirming", 100)
def hundred_factors(rng: Generator, factors: int) -> np.ndarray:
    """Mix very many factors into 300 columns."""
    return noisy(rng, linear(rng, factors, 4000, 300), 0.3)
