"""Finds straight-liners: people who give the same answer to nearly every question of a survey.

They add a factor on which all items load alike, including the reversed ones, and it measures no
trait. Honest people can also repeat an answer, as most do on a list of rare symptoms. So the rows
are compared with a twin of the table, which has the same correlations and the same shares of each
answer, but is cut from a multivariate normal.
"""

import numpy as np

from fondue_tf.data.sampling import standardise
from fondue_tf.search.linear import ties
from fondue_tf.search.linear.factor_model import Sample

# The fewest answers that a row needs to be judged. Among fewer, most are often equal by chance.
_FEWEST_ANSWERS = 10
# The share of a row's answers that must be equal. The lower share is tried first, since it also
# catches people who stray now and then. The higher is for an answer that is so common that honest
# people reach the lower.
_SAME = (0.7, 0.85)
# The table must have over this many times the twin's rate of rows that repeat an answer.
_EXCESS = 4
# The fewest rows beyond that allowance, summed over the answers. Fewer may be chance.
_FEWEST_ROWS = 6
# The fewest different answers that must be repeated. Rows that all repeat the same answer are more
# likely a real class, such as people with no symptom.
_FEWEST_REPEATED = 2
# The largest share of the rows that can be straight-liners. If more repeat an answer, that is taken
# to be normal for this table.
_MOST_SHARE = 0.25
_TWIN_ROWS = 4_000


def straight_liners(answers: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Tell for each row whether it repeats one answer far more than the correlations explain.

    Args:
        answers: The ratings as they were given, with NaN for a missing one. Every column varies.
        rng: The random generator for drawing the twin.
    """
    nobody = np.zeros(len(answers), bool)
    if answers.shape[1] < _FEWEST_ANSWERS:
        return nobody
    repeated, shares = _repeated_answer(answers)
    is_suspect = shares >= min(_SAME)
    if is_suspect.sum() < _FEWEST_ROWS:
        return nobody
    twin_repeated, twin_shares = _repeated_answer(_twin(answers, rng))
    found = nobody.copy()
    excesses = []
    for answer in np.unique(repeated[is_suspect]):
        for least in _SAME:
            rows = (repeated == answer) & (shares >= least)
            # Half a row is added, since an answer that the twin never repeats isn't impossible.
            in_twin = np.sum((twin_repeated == answer) & (twin_shares >= least)) + 0.5
            excess = rows.sum() - _EXCESS * in_twin * len(answers) / _TWIN_ROWS
            if excess > 0:
                found |= rows
                excesses.append(excess)
                break
    is_shown = len(excesses) >= _FEWEST_REPEATED and sum(excesses) >= _FEWEST_ROWS
    return found if is_shown and found.mean() <= _MOST_SHARE else nobody


def _repeated_answer(answers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's median, and the share of its answers that equal it.

    An answer that fills over half of a row is its median. A row with few answers has a share of 0.
    """
    given = np.sum(~np.isnan(answers), axis=1)
    median = np.sort(answers, axis=1)[np.arange(len(answers)), given // 2]  # NaN is sorted last.
    equal = np.sum(answers == median[:, None], axis=1)
    return median, np.where(given >= _FEWEST_ANSWERS, equal / np.maximum(given, 1), 0)


def _twin(answers: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw rows with the table's correlations, its shares of each answer and its gaps."""
    is_missing = np.isnan(answers)
    scores = np.where(is_missing, np.nan, standardise(answers))
    seen = Sample(scores).pairwise
    kept = ties.hermite_coefficients(scores)[0]
    behind = (seen - ties.curvature(scores, seen)) / np.outer(kept, kept)
    np.fill_diagonal(behind, 1)
    variances, axes = np.linalg.eigh(behind)
    normals = rng.standard_normal((_TWIN_ROWS, len(axes))) @ (axes * variances.clip(0) ** 0.5).T
    twin = np.empty_like(normals)
    for place, column in enumerate(answers.T):
        steps = np.sort(column[~np.isnan(column)])
        picked = ((np.arange(_TWIN_ROWS) + 0.5) * len(steps) / _TWIN_ROWS).astype(int)
        twin[np.argsort(normals[:, place]), place] = steps[picked]
    twin[is_missing[rng.integers(len(answers), size=_TWIN_ROWS)]] = np.nan
    return twin
