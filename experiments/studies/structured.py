"""Generated tables with columns that repeat each other, or with rows that aren't independent.

They join the `KINDS` of `tables.py`, so import that from here to have them all.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.random import Generator

from experiments.studies.tables import KINDS, curved, kind, linear, noisy, rate, survey_items

__all__ = ["GROUPED", "KINDS"]


def _measured(rng: Generator, factors: int, rows: int, columns: int) -> pd.DataFrame:
    return pd.DataFrame(noisy(rng, linear(rng, factors, rows, columns), 0.4))


def _slow(rng: Generator, rows: int, columns: int, memory: float) -> np.ndarray:
    """Make independent series of unit variance, with this correlation between neighbours."""
    values = rng.normal(size=(rows, columns))
    for row in range(1, rows):
        values[row] = memory * values[row - 1] + np.sqrt(1 - memory**2) * values[row]
    return values


@kind("tuning", 3)
def totals(rng: Generator, factors: int) -> pd.DataFrame:
    """Put the total of each scale before a survey's items, and two reversed items after them."""
    items = pd.DataFrame(rate(rng, survey_items(rng, factors, 1000, 18, (0.6, 0.85)), 5))
    sums = pd.DataFrame(
        {f"scale{n}": items.iloc[:, n::factors].sum(axis=1) for n in range(factors)}
    )
    return pd.concat([sums, items.assign(r1=6 - items[1], r2=6 - items[8])], axis=1)


@kind("confirming", 4)
def rounded_means(rng: Generator, factors: int) -> pd.DataFrame:
    """Add each scale's mean to one decimal, over the items that were answered."""
    items = pd.DataFrame(rate(rng, survey_items(rng, factors, 1500, 28, (0.6, 0.85)), 7))
    items = items.mask(rng.random(items.shape) < 0.04)
    means = {f"scale{n}": items.iloc[:, n::factors].mean(axis=1).round(1) for n in range(factors)}
    return items.assign(**means)


@kind("tuning", 2)
def other_units(rng: Generator, factors: int) -> pd.DataFrame:
    """Give two measurements in a second unit, and add the sum of them all."""
    x = _measured(rng, factors, 800, 8)
    return x.assign(a=32 + 1.8 * x[0], b=2.2046 * x[1], c=x.sum(axis=1)).round(3)


@kind("confirming", 3)
def ratios(rng: Generator, factors: int) -> pd.DataFrame:
    """Add ratios, a product and a logarithm to positive measurements, and round them all."""
    x = rng.uniform(5, 200, 16) * np.exp(0.3 * _measured(rng, factors, 1500, 16))
    more = {
        "a": 100 * x[0] / x[1],
        "b": 1e4 * x[2] / x[3] ** 2,
        "c": x[4] * x[5],
        "d": np.log(x[6]),
    }
    return x.assign(**more).round(3)


@kind("confirming", 3)
def bands_and_codes(rng: Generator, factors: int) -> pd.DataFrame:
    """Add bands, a percentile, and a category that is given by name, by number and by its group."""
    scores = rng.normal(size=(2000, factors))
    x = pd.DataFrame(noisy(rng, scores @ rng.normal(size=(factors, 15)), 0.4))
    job = (scores @ rng.normal(size=(factors, 6)) + 2 * rng.gumbel(size=(2000, 6))).argmax(axis=1)
    return x.assign(
        band=pd.qcut(x[0], 4, labels=["low", "fair", "good", "high"]).astype(str),
        flag=(x[1] > 0.7).astype(int),
        percentile=(100 * x[2].rank(pct=True)).round(),
        job=np.array(["cook", "nurse", "clerk", "driver", "farmer", "judge"])[job],
        grade=10 * job,
        sector=np.array(["private", "public"])[job % 2],
    )


@kind("confirming", 3)
def one_hot(rng: Generator, factors: int) -> pd.DataFrame:
    """Add two unrelated categories as one-hot columns, the second without its first level."""
    region, plan = (pd.Series(rng.integers(levels, size=1500)) for levels in (6, 4))
    first = pd.get_dummies(region, prefix="region", dtype=int)
    second = pd.get_dummies(plan, prefix="plan", drop_first=True, dtype=int)
    return pd.concat([_measured(rng, factors, 1500, 15), first, second], axis=1)


@kind("tuning", 3)
def shares(rng: Generator, factors: int) -> np.ndarray:
    """Give 14 amounts as percentages of their sum."""
    logs = noisy(rng, linear(rng, factors, 1500, 14), rng.uniform(0.2, 0.6, 14))
    amounts = np.exp(0.5 * logs + rng.normal(0, 0.7, 14))
    return (100 * amounts / amounts.sum(axis=1, keepdims=True)).round(3)


def _machines(rng: Generator, factors: int, count: int) -> pd.DataFrame:
    machine = np.repeat(np.arange(count), 60)
    offsets = 0.4 * rng.normal(size=(count, 18))[machine]
    return (_measured(rng, factors, len(machine), 18) + offsets).assign(machine_id=101 + machine)


def _subjects(rng: Generator, factors: int, count: int) -> pd.DataFrame:
    subject = rng.permutation(np.repeat(np.arange(count), rng.integers(5, 40, count)))
    scores = rng.normal(size=(count, factors))[subject] + rng.normal(size=(len(subject), factors))
    values = noisy(rng, curved(rng, scores, 24, 0.3), 0.4)
    values += 0.3 * rng.normal(size=(count, 24))[subject]
    return pd.DataFrame(values).assign(who=[f"P{number:04}" for number in subject])


@kind("tuning", 3)
def machines(rng: Generator, factors: int) -> pd.DataFrame:
    """Take 60 rows from each of 30 machines, whose sensors have offsets of their own."""
    return _machines(rng, factors, 30)


@kind("confirming", 4)
def subjects(rng: Generator, factors: int) -> pd.DataFrame:
    """Shuffle from 5 to 39 visits of each of 80 people, who have traits and offsets."""
    return _subjects(rng, factors, 80)


# For each kind with groups: how to make it with any number of them, their column and their number.
GROUPED: dict[str, tuple[Callable[[Generator, int, int], pd.DataFrame], str, int]] = {
    "machines": (_machines, "machine_id", 30),
    "subjects": (_subjects, "who", 80),
}


@kind("tuning", 0)
def drift(rng: Generator, factors: int) -> pd.DataFrame:
    """Let twelve unrelated sensors drift, with the time of each row."""
    stamps = pd.date_range("2024-01-01", periods=2000, freq="min").astype(str)
    return pd.DataFrame(noisy(rng, _slow(rng, 2000, 12, 0.99), 0.1)).assign(timestamp=stamps)


@kind("confirming", 3)
def slow_factors(rng: Generator, factors: int) -> np.ndarray:
    """Let slow factors drive 16 sensors that also drift by themselves, with no column of times."""
    values = _slow(rng, 4000, factors, 0.95) @ rng.normal(size=(factors, 16))
    return noisy(rng, values, 0.2) + 0.35 * _slow(rng, 4000, 16, 0.99)


@kind("tuning", 3)
def copies(rng: Generator, factors: int) -> pd.DataFrame:
    """Draw 1,500 rows with replacement from 400, and add 500 of one idle row."""
    rows = np.append(rng.integers(400, size=1500), np.zeros(500, int))
    return _measured(rng, factors, 400, 15).iloc[rng.permutation(rows)]


@kind("confirming", 4)
def near_copies(rng: Generator, factors: int) -> pd.DataFrame:
    """Give each of 500 rows four times, with a little jitter."""
    table = _measured(rng, factors, 500, 20).iloc[rng.permutation(2000) % 500]
    return table + 0.03 * rng.normal(size=table.shape)


@kind("tuning", 4)
def sorted_classes(rng: Generator, factors: int) -> np.ndarray:
    """List five clusters one after another, with no column that names them."""
    scores = np.repeat(rng.normal(0, 2, (5, factors)), 400, axis=0) + rng.normal(
        size=(2000, factors)
    )
    return noisy(rng, scores @ rng.normal(size=(factors, 24)), 0.3)


@kind("confirming", 3)
def sorted_by_column(rng: Generator, factors: int) -> pd.DataFrame:
    """Sort a gently curved table by its first column."""
    values = noisy(rng, curved(rng, rng.normal(size=(2000, factors)), 20, 0.6), 0.2)
    return pd.DataFrame(values).sort_values(0)
