"""Recognising a survey's replicate weights, which would otherwise count as a factor."""

import collections
import re

import numpy as np

from fondue_tf.data.names import flag
from fondue_tf.data.sampling import some
from fondue_tf.detection import words
from fondue_tf.detection.candidate import Candidate
from fondue_tf.errors import DataError

_FEWEST = 4  # The fewest columns in a set of replicate weights.
_MOST_ROWS = 2_000
# Every replicate sums to the population, so their totals may vary by at most this share.
_SAME_TOTAL = 0.25
# Each replicate doubles some rows and halves or drops others, independently of the last. Body
# weight at several visits has similar column names, but changes far less, and slowly. So replicates
# must vary by at least this share of a row's mean.
_LEAST_SPREAD = 0.2
# Neighbouring replicates must also correlate less than this, once each row's mean is removed.
_MOST_MEMORY = 0.3


def find_replicates(columns: list[Candidate]) -> dict[str, list[Candidate]]:
    """Return each set of numbered replicate weights, under the stem of its names."""
    numbered = collections.defaultdict(list)
    for each in columns:
        stem = re.sub(r"\d+$", "", each.name)
        is_named = words.suggests_weight(stem) and stem != each.name
        if is_named and not (each.spec.holds_words or each.spec.is_included):
            numbered[stem].append(each)
    return {stem: found for stem, found in numbered.items() if _are_replicates(stem, found)}


def refusal(stem: str, replicates: list[Candidate], columns: list[Candidate]) -> DataError:
    """Return the error that asks what to do with a table's weights."""
    others = [each for each in columns if each not in replicates and not each.spec.holds_words]
    named = [each.name for each in others if words.suggests_weight(each.name)][:1]
    use = flag("weights", named[0]) if named else "--weights=COLUMN"
    return DataError(
        f"The {len(replicates)} columns from {replicates[0].name!r} on look like a survey's "
        f"replicate weights, which measure nothing. To weight the rows, pass {use}. To leave all "
        f"weights out, pass {flag('exclude', *named, f'{stem}*')}. If they are measurements, pass "
        f"{flag('include', f'{stem}*')}."
    )


def _are_replicates(stem: str, columns: list[Candidate]) -> bool:
    if len(columns) < _FEWEST:
        return False
    rows = some(len(columns[0].values), _MOST_ROWS)
    values = np.column_stack([each.values[rows] for each in columns])
    values = values[np.nanmean(np.nan_to_num(values), axis=1) > 0]
    if not len(values) or np.isnan(values).all(axis=0).any():
        return False
    totals = np.nanmean(values, axis=0)
    if totals.min() <= 0 or totals.std() > _SAME_TOTAL * totals.mean():
        return False
    if words.suggests_replicate(stem):
        return True
    changes = np.nan_to_num(values / np.nanmean(values, axis=1, keepdims=True) - 1)
    variance = np.mean(np.square(changes))
    memory = np.mean(changes[:, 1:] * changes[:, :-1])
    return bool(variance > _LEAST_SPREAD**2 and memory < _MOST_MEMORY * variance)
