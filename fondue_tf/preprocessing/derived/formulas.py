"""Columns that are a formula of others: sums, means, other units, products and ratios."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple, Self

import numpy as np

from fondue_tf.data.sampling import words
from fondue_tf.detection.derived import relations
from fondue_tf.errors import listing
from fondue_tf.preprocessing.derived.base import (
    Columns,
    Free,
    Rule,
    Valid,
    Values,
    decimals_of,
    rounded,
    step_of,
)

_SUM_WORDS = {"total", "tot", "sum", "mean", "avg", "average", "diff", "change", "delta", "gain"}
_RATIO_WORDS = {"ratio", "rate", "per", "pct", "percent", "share", "density", "index", "bmi"}


@dataclass(frozen=True)
class Formula(Rule):
    """A weighted sum plus `constant`, or a product of powers times it.

    Attributes:
        decimals: Those to which the result is rounded, or None.
        steps: Those to which the sources were rounded, or 0.
        tolerance: How much further off than by rounding it may be. For a product, this is a share
            of its value.
    """

    weights: tuple[float, ...]
    constant: float
    is_product: bool
    decimals: int | None
    steps: tuple[float, ...]
    tolerance: float = 0.0

    @property
    def words(self) -> str:
        terms, constant = list(zip(self.weights, self.sources, strict=True)), f"{self.constant:.6g}"
        if self.is_product:
            parts = [
                f"{'×' if w > 0 else '/'} {name}" + (f"^{abs(w):.4g}" if abs(w) != 1 else "")
                for w, name in sorted(terms, key=lambda term: term[0] < 0)
            ]
            return " ".join([constant, *parts]).removeprefix("1 × ")
        if len(terms) > 1 and len(set(self.weights)) == 1 and not self.constant:
            for word, weight in (("sum", 1), ("mean", 1 / len(terms))):
                if self.weights[0] == weight:
                    return f"the {word} of {listing(self.sources, 12)}"
        parts = [
            ("+ " if w > 0 else "− ") + (f"{abs(w):.6g} × " if abs(w) != 1 else "") + name
            for w, name in terms
        ]
        return " ".join([constant, *parts] if self.constant else parts).removeprefix("+ ")

    def evaluate(self, columns: Columns) -> np.ndarray:
        """Return the formula's value in each row, without rounding."""
        table = self._table(columns)
        if not self.is_product:
            return table @ self.weights + self.constant
        with np.errstate(all="ignore"):
            result = self.constant * np.prod(table ** np.array(self.weights), axis=1)
        return np.where(np.isfinite(result), result, np.nan)

    def restore(self, columns: Columns) -> None:
        columns[self.name] = Values(rounded(self.evaluate(columns), self.decimals))

    def breach(self, columns: Columns) -> np.ndarray:
        misses, rounding, unit = self._misses(columns)
        return misses / (rounding + self.tolerance * unit)

    def solve(self, columns: Columns, free: Free, valid: Valid) -> None:
        left, wanted = sum(free[name] * 1 for name in self.sources), columns[self.name].numbers
        for name, weight in zip(self.sources, self.weights, strict=True):
            numbers, found = columns[name].numbers, self.evaluate(columns)
            with np.errstate(all="ignore"):  # Each free source makes up an even part of the miss.
                moved = numbers + (wanted - found) / (weight * left)
                if self.is_product:
                    moved = numbers * (wanted / found) ** (1 / (weight * left))
            rows, left = free[name] & np.isfinite(moved), left - free[name]
            numbers[rows] = valid(name, moved[rows])

    def with_tolerance(self, columns: Columns) -> Self:
        """Allow twice what nearly all of some rows need."""
        misses, rounding, unit = self._misses(columns)
        excess = np.nan_to_num((misses - rounding) / unit, posinf=0)
        return replace(self, tolerance=float(f"{max(2 * np.quantile(excess, 0.99), 1e-300):.2g}"))

    def _misses(self, columns: Columns) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each row's miss, how much of one rounding allows, and the unit of `tolerance`."""
        expected, sizes = self.evaluate(columns), np.abs(self._table(columns))
        slopes, unit = np.abs(self.weights), np.ones(len(expected))
        if self.is_product:
            unit = np.abs(expected) + 1e-100
            slopes = slopes * unit[:, None] / np.where(sizes > 0, sizes, np.nan)
        # The sources may have been stored in single precision, or with six digits.
        rounding = np.sum(slopes * (np.array(self.steps) / 2 + 1e-5 * sizes), axis=1)
        misses = np.abs(columns[self.name].numbers - expected)
        return misses, rounding + step_of(self.decimals) / 2, unit

    def _table(self, columns: Columns) -> np.ndarray:
        return np.stack([columns[name].numbers for name in self.sources], axis=1, dtype=float)


class Found(NamedTuple):
    """A formula and the evidence for it.

    Attributes:
        unexplained: The share of the column's variance that it leaves.
        betas: Its weights in standard units.
        is_exact: Whether it misses only by rounding.
        is_plain: Whether it is also one that a person would write.
    """

    rule: Formula
    unexplained: float
    betas: np.ndarray
    is_exact: bool
    is_plain: bool


def find_formulas(columns: Columns, is_product: bool) -> Iterator[Found]:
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
        is_biased = is_product or found.unexplained > relations.NEARLY_FIXED  # by coarse rounding
        bias = is_biased * np.sqrt(found.unexplained) / 2
        weights = np.array([*map(_simplest, weights, 4 * errors + bias * np.abs(weights))])
        rest = target - table @ weights
        doubt = 4 * rest.std() / np.sqrt(len(rest)) + 1e-7 * target.std()
        step = steps[found.target]
        if is_product:
            signs = np.sign(plain[found.rows][:, [*found.sources, found.target]]).prod(axis=1)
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
            name: Values(columns[name].numbers[found.rows]) for name in (rule.name, *rule.sources)
        }
        rule = rule.with_tolerance(used)
        breach = rule.breach(columns)  # Logarithms show neither signs nor zeros.
        is_kept = np.sum(breach > 1) <= 0.03 * np.sum(breach >= 0)
        if is_kept and (not is_product or rule.tolerance < 1):
            is_simple = len(weights) == 1 or all(
                _is_usual(weight, is_product) for weight in weights
            )
            betas = weights * table.std(axis=0) / target.std()
            yield Found(
                rule, found.unexplained, betas, found.is_exact, found.is_exact and is_simple
            )


def _simplest(number: float, doubt: float) -> float:
    """Return a simple fraction, or a short decimal, that is within `doubt` of a number."""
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
