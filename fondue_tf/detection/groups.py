"""Finds a column whose values name the subjects, machines or sites that the rows came from."""

from collections.abc import Mapping

import numpy as np

from fondue_tf.data.sampling import excerpt, rank_scores, some, words

_ID_WORDS = frozenset([
    "id", "uuid", "guid", "serial", "subject", "subj", "participant", "patient", "person",
    "respondent", "user", "customer", "student", "donor", "animal", "mouse", "speaker", "machine",
    "device", "unit", "engine", "station", "site", "school", "hospital", "household", "family",
    "session", "batch", "run",
])  # fmt: skip
_NUMBER_WORDS = frozenset(["no", "nr", "num", "number", "code", "name", "key"])
_CLASS_WORDS = frozenset(["class", "label", "target", "category", "type", "species", "y"])
_FEWEST_NAMED = 8  # groups. Fewer are classes: to hold one out would hide much of the data.
_FEWEST_UNNAMED = 15
_MOST_ROWS = 5_000
_MOST_CANDIDATES = 100
_SURE = 5.0  # standard errors
_ALIKE = 0.02  # of the variance, shared within the groups of a column that is named as an id
_OWN_OFFSETS = 0.1  # the same for any other column, in the median direction


def codes_of(values: np.ndarray) -> np.ndarray:
    """Number the distinct values from 0, in their order. Each missing one is like no other."""
    if values.dtype.kind in "iuf":
        missing = np.isnan(values)
    else:
        values = values.astype(str)
        missing = np.isin(values, ["", "nan", "None", "<NA>", "NaT"])
    codes = np.empty(len(values), int)
    distinct, codes[~missing] = np.unique(values[~missing], return_inverse=True)
    codes[missing] = len(distinct) + np.arange(missing.sum())
    return codes


def find_groups(
    inputs: np.ndarray, rows: np.ndarray, candidates: Mapping[str, np.ndarray]
) -> str | None:
    """Return the name of the column whose groups of rows are most alike, if it is an id.

    A class or a measurement also makes rows alike, but only along a few directions, and a
    measurement does so as much for rows of the next value. An id has offsets of its own in every
    direction. A column that is named as an id need only make its rows alike at all.
    """
    sample = rows[some(len(rows), _MOST_ROWS)]
    named = {name: _is_named_as_id(name) for name in candidates}
    names = [name for name in candidates if named[name] or not _CLASS_WORDS & set(words(name))]
    found, shared = {}, None
    for name in sorted(names, key=lambda name: not named[name])[:_MOST_CANDIDATES]:
        codes = codes_of(candidates[name][sample])
        sizes = np.bincount(codes)
        fewest = _FEWEST_NAMED if named[name] else _FEWEST_UNNAMED
        if np.sum(sizes > 1) < fewest or sizes.max() > len(codes) * (0.3 if named[name] else 0.15):
            continue
        if not named[name] and np.sum(sizes == 1) > 0.1 * len(codes):
            continue
        shared = _components(excerpt(inputs, sample)) if shared is None else shared
        same, next_value, error = _resemblance(shared[0], codes)
        if named[name]:
            strength, least = same @ shared[1], _ALIKE
        else:
            strength, least = np.median(same - np.maximum(next_value, 0)), _OWN_OFFSETS
        if strength > max(least, _SURE * error * np.linalg.norm(shared[1])):
            found[name] = (named[name], strength)
    return max(found, key=lambda name: found[name], default=None)


def _is_named_as_id(name: str) -> bool:
    parts = [word for word in words(name) if word not in _NUMBER_WORDS]
    if not parts or _CLASS_WORDS & set(parts):
        return False
    return parts[0] == "id" or parts[-1] in _ID_WORDS or parts[-1].removesuffix("id") in _ID_WORDS


def _components(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the principal components with unit variance, and each one's share of the variance."""
    scores = rank_scores(values)
    variances, axes = np.linalg.eigh(scores.T @ scores / len(scores))
    kept = variances > 1e-6
    return scores @ (axes[:, kept] / np.sqrt(variances[kept])), variances[kept] / variances.sum()


def _resemblance(scores: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Return each score's correlation within a group and between adjacent ones, and their error."""
    sizes, order = np.bincount(codes), np.argsort(codes, kind="stable")
    starts = np.cumsum(sizes) - sizes
    sums, squares = (np.add.reduceat(x[order], starts) for x in (scores, np.square(scores)))
    weights = np.where(sizes > 1, 1 / np.maximum(sizes - 1, 1), 0)  # Every row counts alike.
    count = sizes[sizes > 1].sum()
    same = weights @ (np.square(sums) - squares) / count
    means, pairs = sums / sizes[:, None], np.minimum(sizes[1:], sizes[:-1])
    next_value = pairs @ (means[1:] * means[:-1]) / pairs.sum()
    return same, next_value, float(np.sqrt(2 * weights @ sizes) / count)
