"""Finds the columns that are a formula of others."""

import dataclasses
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from fondue_tf.data.column_spec import TableColumn
from fondue_tf.detection.derived import relations
from fondue_tf.detection.derived.exactness import holds
from fondue_tf.detection.words import words
from fondue_tf.preprocessing.derived.base import (
    ColumnsByName,
    decimals_of,
    step_of,
)
from fondue_tf.preprocessing.derived.formulas import Formula

_SUM_WORDS = {"total", "tot", "sum", "mean", "avg", "average", "diff", "change", "delta", "gain"}
# The largest |log| of a product's constant. Only a power that fits by accident needs more.
_LARGEST_LOG = 100
# The error allowed, as a multiple of the rounding error. It exceeds 1 since the weights are
# estimated.
_LEEWAY = 1.05
_MOST_STEPS = 20  # A column with more distinct values than this isn't a rating scale.
_RATIO_WORDS = {"ratio", "rate", "per", "pct", "percent", "share", "density", "index", "bmi"}


class Found(NamedTuple):
    """A formula and the evidence for it.

    Attributes:
        unexplained: The share of the column's variance that it leaves unexplained.
        betas: Its weights in standard units.
        is_exact: Whether it misses only by rounding.
        is_plain: Whether it is exact and has the simple weights that a person would write.
    """

    rule: Formula
    unexplained: float
    betas: np.ndarray
    is_exact: bool
    is_plain: bool


def find_formulas(columns: ColumnsByName, is_product: bool) -> Iterator[Found]:
    """Yield the sums, or else the products, among the columns of numbers."""
    names = [name for name, column in columns.items() if not column.levels]
    if len(names) < 2:
        return
    plain = values = np.array([columns[name].numbers for name in names]).T
    decimals = [decimals_of(column) for column in plain.T]
    steps = np.array([step_of(each) for each in decimals])
    rounding = plain_rounding = steps**2 / 12
    fine = steps * (steps < 1)  # Whole numbers are taken to be counts, and so exact.
    if is_product:  # Near 0, a logarithm is mostly rounding.
        sizes = np.where(np.abs(plain) > 2 * fine, np.abs(plain), np.nan)
        values, count = np.log(sizes), np.maximum((sizes > 0).sum(axis=0), 1)
        rounding = np.nansum((steps / sizes) ** 2, axis=0) / count / 12
    telling = _RATIO_WORDS if is_product else _SUM_WORDS
    hints = np.array([1 + bool(telling & set(words(name))) for name in names]) * (1 + (steps < 1))
    for found in relations.relations(values, rounding, hints):
        rival = relations.fit(plain, plain_rounding, found.target, found.sources)
        if is_product and rival and rival.unexplained < max(found.unexplained, 1e-10):
            continue  # Over a narrow range, a sum is nearly a product.
        table, target = values[np.ix_(found.rows, found.sources)], values[found.rows, found.target]
        weights, errors = found.weights, found.errors
        if relations.is_even(found):
            weights = np.sign(weights) * np.abs(weights).mean()
            errors = np.full(len(errors), np.linalg.norm(errors) / len(errors))
        # Logarithms and coarse rounding both bias the fitted weights.
        is_biased = is_product or found.unexplained > relations.NEARLY_FIXED
        bias = is_biased * np.sqrt(found.unexplained) / 2
        weights = np.array([*map(_simplest, weights, 4 * errors + bias * np.abs(weights))])
        rest = target - table @ weights
        doubt = 4 * rest.std() / np.sqrt(len(rest)) + 1e-7 * target.std()
        step = steps[found.target]
        if is_product:
            signs = np.sign(plain[found.rows][:, [*found.sources, found.target]]).prod(axis=1)
            if abs(rest.mean()) > _LARGEST_LOG:
                continue
            size = np.exp(rest.mean())
            constant = _simplest(size, size * max(doubt, rest.std() / 2)) * (
                -1 if signs.mean() < -0.99 else 1
            )
        else:
            constant = _simplest(rest.mean(), max(doubt, min(rest.std(), step / 4)))
        rule = Formula(
            names[found.target],
            tuple(names[source] for source in found.sources),
            tuple(weights.tolist()),
            constant,
            is_product,
            decimals[found.target],
            tuple(fine[found.sources].tolist()),
        )
        used = {
            name: TableColumn(columns[name].numbers[found.rows])
            for name in (rule.name, *rule.sources)
        }
        # Whole numbers may have been rounded too, unless they are a scale or a flag.
        coarse = [steps[n] if _has_many_values(plain[:, n]) else fine[n] for n in found.sources]
        is_kept = holds(dataclasses.replace(rule, steps=tuple(coarse)), columns, _LEEWAY)
        rule = rule.with_tolerance(used)
        if is_kept and (not is_product or rule.tolerance < 1):
            is_simple = len(weights) == 1 or all(
                _is_usual(weight, is_product) for weight in weights
            )
            betas = weights * table.std(axis=0) / target.std()
            yield Found(
                rule, found.unexplained, betas, found.is_exact, found.is_exact and is_simple
            )


def _has_many_values(values: np.ndarray) -> bool:
    return len(np.unique(values[~np.isnan(values)])) > _MOST_STEPS


def _simplest(number: float, doubt: float) -> float:
    """Return a simple fraction, or a short decimal, that is within `doubt` of a number."""
    if not np.isfinite(number + doubt):
        return float(number)
    for most in (1, 2, 12) if doubt < 1e-3 else (1, 2):
        if abs((near := float(Fraction(number).limit_denominator(most))) - number) <= doubt:
            return near
    if abs(number) < 1 and abs(1 / round(1 / number) - number) <= doubt:
        return 1 / round(1 / number)
    shorter = (float(f"{number:.{digits}g}") for digits in range(1, 18))
    return next(near for near in shorter if abs(near - number) <= doubt / 4)


def _is_usual(weight: float, is_power: bool) -> bool:
    size = abs(weight)
    is_short = 2 * size % 1 == 0 if is_power else float(f"{size:.2g}") == size
    return is_short or (0 < size < 1 and size == 1 / round(1 / size))
