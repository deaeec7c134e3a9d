"""Finds sets of columns of which a weighted sum is constant, but for rounding."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fondue_tf.data.sampling import standardise

FEWEST_ROWS = 20  # With fewer rows, a rule could hold by chance.
# A column with a larger share of missing values is a poor source. Of two columns that determine
# each other, such a column is the one set aside.
MANY_GAPS = 0.25
# A column counts as determined if less than this share of its variance is unexplained.
NEARLY_FIXED = 0.002
# The share that may be unexplained if rounding accounts for it all, as in a mean without decimals.
_COARSE = 0.15
_FEWEST_IF_COARSE = 120  # The rows needed to trust such a coarsely rounded relation.
_EXACT = 1e-10
_MOST_TERMS = 160
# The search tries the likeliest columns first, and stops after this many failures in a row.
_MOST_FAILURES = 10
_MOST_TYPOS = 0.02  # The share of rows that a fit may ignore as typing errors.
_SURE = 25  # A source is kept only if its weight's squared t statistic exceeds this.


class Relation(NamedTuple):
    """A least-squares fit of one column by others, on the `rows` that have them all.

    Attributes:
        errors: The standard error of each weight.
        unexplained: The share of the target's variance that is left.
        is_exact: Whether that is only rounding.
        typos: The number of rows that were ignored as outliers.
    """

    target: int
    sources: np.ndarray
    rows: np.ndarray
    weights: np.ndarray
    errors: np.ndarray
    unexplained: float
    is_exact: bool
    typos: int


def relations(values: np.ndarray, rounding: np.ndarray, hints: np.ndarray) -> Iterator[Relation]:
    """Yield linear relations among the columns. A relation's target appears in no later one.

    Args:
        values: The table, with NaN for a gap.
        rounding: The variance that rounding adds to each column.
        hints: How much likelier each column is to have been computed, from its name and digits.
    """
    last = np.sum(~np.isnan(values), axis=0) - 1
    low, high = np.take_along_axis(
        np.sort(values, axis=0), np.array([last // 200, last - last // 200]), 0
    )
    is_wild = (np.abs(values - (low + high) / 2) > 2 * (high - low)) & (high > low)
    values = np.asfortranarray(np.where(is_wild, np.nan, values))
    scores, (count, width) = _filled(values), values.shape
    gram, is_wide = scores.T @ scores / count, count < 2 * width
    precision = np.linalg.inv(gram + np.eye(width) * (0.1 if is_wide else 1e-6))
    alive, untried, failures = np.ones(width, bool), np.diag(gram) > 0, 0
    partial, tied = _partial_correlations(precision, count, is_wide)
    # Duplicate columns are removed first, so that rules with more terms don't use them as sources.
    is_copy = np.triu(gram**2 > (1 - NEARLY_FIXED) * np.outer(np.diag(gram), np.diag(gram)), 1)
    copies = [(first, later) for later, first in enumerate(is_copy.argmax(axis=0))]
    copies = [pair for pair in reversed(copies) if is_copy[pair]][:_MOST_TERMS]
    while failures < _MOST_FAILURES and (tied * untried).max() > (0 if is_wide else 0.5):
        if is_pair := bool(copies := [pair for pair in copies if alive[list(pair)].all()]):
            first, start = copies.pop()
            order = np.array([first])
        else:
            start = int(np.argmax(tied * untried))
            order = np.argsort(-partial[start], kind="stable")[: min(_MOST_TERMS, count // 3)]
            order = order[partial[start, order] > 0]
        found = _closest(values, rounding, start, order)
        if found and (found.is_exact or found.unexplained < _COARSE):
            members = np.append(found.sources, start)
            outside = np.flatnonzero(alive & (partial[members].max(axis=0) < 0.1))
            outside = np.setdiff1d(outside, members)[: min(count // 10, 50)]
            target = _total(values, scores[:, outside], found, hints)
            found = fit(values, rounding, target, np.setdiff1d(members, target))
        if not (found and _is_close(found)):
            untried[start], failures = is_pair, failures + (not is_pair)
            continue
        yield found
        target, failures = found.target, 0
        precision -= np.outer(precision[target], precision[target] / precision[target, target])
        precision[target], precision[:, target], precision[target, target] = 0, 0, 1
        alive[target] = untried[target] = False
        partial, tied = _partial_correlations(precision, count, is_wide)


def _filled(values: np.ndarray) -> np.ndarray:
    """Standardise, and predict each gap from its row, since a mean would break every relation."""
    scores, gaps = standardise(values), np.isnan(values)
    rows = np.flatnonzero(gaps.any(axis=1))
    for ridge in (0.1, 0.02, 0.005) if len(rows) and len(values) > 2 * values.shape[1] else ():
        precision = np.linalg.inv(scores.T @ scores / len(scores) + ridge * np.eye(gaps.shape[1]))
        part, mask, step, before = scores[rows], gaps[rows], 0.0, np.ones((len(rows), 1))
        slope = -(part @ precision) * mask
        for _ in range(5):  # conjugate gradients, for all the rows at once
            size = np.sum(slope**2, axis=1, keepdims=True) + 1e-30
            step, before = slope + size / before * step, size
            change = (step @ precision) * mask
            length = size / (np.sum(step * change, axis=1, keepdims=True) + 1e-20)
            part, slope = part + length * step, slope - length * change
        scores[rows] = part
    return scores


def _is_close(found: Relation) -> bool:
    """Tell whether a relation fits closely enough to be a rule.

    An error beyond rounding is accepted only with few sources or equal weights, since a long
    weighted sum can fit ordinary measurements closely too.
    """
    is_simple = len(found.sources) <= 2 or is_even(found)
    if found.unexplained < NEARLY_FIXED:
        return found.is_exact or is_simple
    is_sure = len(found.sources) > 1 and len(found.rows) > _FEWEST_IF_COARSE
    return found.is_exact and is_simple and is_sure and found.unexplained < _COARSE


def is_even(found: Relation) -> bool:
    """Tell whether the weights are of one size, as in a sum or a mean."""
    sizes = np.abs(found.weights)
    bias = sizes.mean() * min(np.sqrt(found.unexplained), 0.1)  # Rounding isn't quite random.
    return bool((np.abs(sizes - sizes.mean()) <= np.maximum(4 * found.errors, bias)).all())


def _partial_correlations(
    precision: np.ndarray, count: int, is_wide: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the squared partial correlations above chance, and each column's total tie to others.

    Columns that only share factors have small partial correlations, however low their noise is.
    """
    squares = np.square(precision) / np.outer(np.diag(precision), np.diag(precision))
    np.fill_diagonal(squares, 0)
    chance = 4 * np.median(squares[:200]) / 0.45 if is_wide else 4 / count
    squares[squares < chance] = 0
    strong = np.where(squares > 3 * chance, np.minimum(squares, 1 - 1e-9), 0)
    return squares, (strong / (1 - strong)).sum(axis=1)


def _closest(
    values: np.ndarray, rounding: np.ndarray, target: int, order: np.ndarray
) -> Relation | None:
    """Return the best fit of `target`, trying longer and longer prefixes of the sources in `order`.

    Short lists come first, since each source with missing values removes rows from the fit.
    """
    best, size = None, 0
    while size < len(order):
        size += 1 + size * 2 // 3
        found = fit(values, rounding, target, np.sort(order[:size]))
        if found and found.is_exact and found.unexplained < NEARLY_FIXED and not found.typos:
            return found
        if found and (best is None or found.unexplained + _EXACT < 0.8 * best.unexplained):
            best = found
    return best


def fit(
    values: np.ndarray, rounding: np.ndarray, target: int, sources: np.ndarray
) -> Relation | None:
    """Regress a column on the sources that prove significant, ignoring a few outlying rows."""
    table = values.T[[*sources, target]]
    rows = np.flatnonzero(~np.isnan(table.sum(axis=0)))
    count = len(rows)
    for turn in range(3):
        if not len(sources) or len(rows) < FEWEST_ROWS + 2 * len(sources):
            return None
        centred = table.take(rows, axis=1)
        centred -= centred.mean(axis=1, keepdims=True)
        weights, errors = _least_squares(centred @ centred.T, len(rows))
        misses = np.abs(centred[-1] - weights @ centred[:-1])
        typical = np.sort(misses)[-1 - int(_MOST_TYPOS * len(rows)) * (count >= 100)]
        is_near = misses <= 4 * typical + 1e-7 * np.abs(centred[-1]).max()
        if turn == 2 or is_near.all():
            break
        rows = rows[is_near]
    # Require rows that differ from the median, or anything would fit a column of mostly zeros.
    varied = np.count_nonzero(centred[-1] != np.sort(centred[-1])[len(rows) // 2])
    if varied < FEWEST_ROWS or not weights.any():
        return None
    squares, used = misses @ misses, weights != 0
    unexplained = float(squares / (centred[-1] @ centred[-1]) / (1 - used.sum() / len(rows)))
    allowed = 1.3 * (rounding[target] + weights**2 @ rounding[sources]) * min(3 * varied, len(rows))
    # Rounding the target alone makes errors of at most about half a step.
    is_bounded = typical**2 <= 3.9 * rounding[target] and 3 * varied > len(rows)
    is_exact = bool(squares <= allowed or is_bounded or unexplained < _EXACT)
    sources, weights, errors, typos = sources[used], weights[used], errors[used], count - len(rows)
    return Relation(target, sources, rows, weights, errors, unexplained, is_exact, typos)


def _least_squares(gram: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Regress the last column on the rest. Return the weights, 0 if insignificant, and errors."""
    spread = np.sqrt(np.diag(gram)) + 1e-150
    gram = gram / np.outer(spread, spread) + 1e-12 * np.eye(len(gram))
    # Drop any source that the earlier ones already determine.
    used = np.flatnonzero(np.diag(np.linalg.cholesky(gram))[:-1] > 1e-4)
    while True:
        inverse = np.linalg.inv(gram[np.ix_(used, used)])
        betas = inverse @ gram[-1, used]
        variances = np.diag(inverse) * max(1 - betas @ gram[-1, used], _EXACT) / (count - len(used))
        if (is_needed := betas**2 > _SURE * variances).all():
            break
        used = used[is_needed]
    found = np.zeros((2, len(gram) - 1))
    found[:, used] = np.array([betas, np.sqrt(variances)]) * spread[-1] / spread[used]
    return found[0], found[1]


def _total(values: np.ndarray, outside: np.ndarray, found: Relation, hints: np.ndarray) -> int:
    """Choose which column of a relation was computed from the others.

    That column carries the noise of all the others, so it is usually the noisiest.
    """
    members, weights = np.append(found.sources, found.target), np.append(found.weights, -1)
    # Keep as the source the one with fewer missing values, then the finer one, then the first.
    if len(members) == 2:
        gaps = np.isnan(values[:, members]).mean(axis=0) > MANY_GAPS
        detail = [round(np.log2(len(np.unique(x)))) for x in values[found.rows][:, members].T]
        is_coarse = np.array(detail) < max(detail) - 1
        return int(members[np.lexsort((members, is_coarse, gaps))[-1]])
    terms = values[np.ix_(found.rows, members)] * weights
    is_lone = np.sign(weights) == -np.sign(np.sign(weights).sum())
    has_constant = abs(terms.sum(axis=1).mean()) > 0.05 * terms.std(axis=0).max()
    if len(members) > 3 and is_lone.sum() == 1 and not has_constant:
        return int(members[is_lone][0])
    others = np.column_stack([outside[found.rows], np.ones(len(terms))])
    own = terms - others @ np.linalg.lstsq(others, terms)[0]
    is_last = members == members.max()  # The last column gets a small bonus, to break near ties.
    return int(members[np.argmax(own.std(axis=0) * hints[members] * (1 + 0.1 * is_last))])
