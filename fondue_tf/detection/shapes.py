"""Refusing a table whose rows are not its samples, with the way to reshape it."""

import numpy as np

from fondue_tf.data.names import flag
from fondue_tf.data.sampling import standardise
from fondue_tf.detection import words
from fondue_tf.detection.candidate import Candidate
from fondue_tf.errors import DataError

_FEWEST_SPECTRA = 3
_FEWEST_POINTS = 20  # The fewest points in a spectrum.
_SMOOTH = 0.8  # Curves are smooth if the median correlation of neighbouring points exceeds this.
_FEWEST_ITEMS = 3
_FEWEST_PEOPLE = 10
_COMPLETE = 0.5  # A table in long format has a row for at least this share of the (id, item) pairs.


def refuse_square(inputs: list[Candidate], name: str) -> None:
    """Refuse a symmetric matrix, or one triangle of it. Its rows' names may come first."""
    size = len(inputs[0].cells)
    if size < 3 or not size <= len(inputs) <= size + 2:
        return
    square = [each.values for each in inputs[-size:] if not each.levels]
    if len(square) < size:
        return
    matrix = np.array(square)
    has_pair = ~(np.isnan(matrix) & np.isnan(matrix.T)) | np.eye(size, dtype=bool)
    if has_pair.all() and (np.isclose(matrix, matrix.T) | np.isnan(matrix + matrix.T)).all():
        raise DataError(
            f"{name} is a symmetric matrix, as of correlations or distances. Give the table that "
            "it was computed from, with one row for each sample. Only `fondue dimension` reads "
            "distances, from a .csv or .npy file, with --metric=precomputed."
        )


def refuse_spectra_in_columns(inputs: list[Candidate], name: str) -> None:
    """Refuse a table whose first column is an axis, along which the others are smooth curves."""
    axis, *curves = inputs
    if not words.suggests_spectrum(axis.name) or any(each.levels for each in inputs):
        return
    if len(curves) < _FEWEST_SPECTRA or len(axis.present) < _FEWEST_POINTS:
        return
    steps = np.diff(axis.present)
    scores = standardise(np.column_stack([each.values for each in curves]))
    is_smooth = np.median(np.mean(scores[1:] * scores[:-1], axis=0)) > _SMOOTH
    if is_smooth and ((steps > 0).all() or (steps < 0).all()):
        raise DataError(
            f"{name} looks like a spectrum in each column, along {axis.name!r}. If its columns are "
            "the samples, pass --transpose. If its rows are, pass --no_transpose."
        )


def refuse_long(inputs: list[Candidate], aside: list[Candidate], name: str) -> None:
    """Refuse a table in long format, with three columns: an id, an item and its value."""
    repeating = [each for each in aside if len(np.unique(each.present)) <= len(each.present) / 2]
    if len(inputs) + len(repeating) != 3:
        return
    *keys, answer = sorted([*repeating, *inputs], key=lambda each: each is inputs[-1])
    item, person = sorted(keys, key=lambda each: len(np.unique(each.present)))
    if not item.levels or item.spec.is_included or item in repeating:
        return
    people = len(np.unique(person.present))
    pairs = np.column_stack([person.values, item.values])
    is_key = len(np.unique(pairs, axis=0)) == len(pairs)
    is_complete = len(pairs) >= _COMPLETE * people * len(item.levels)
    if is_key and is_complete and len(item.levels) >= _FEWEST_ITEMS and people >= _FEWEST_PEOPLE:
        pivot = f"index={person.name!r}, columns={item.name!r}, values={answer.name!r}"
        raise DataError(
            f"{name} is in long format, with a row for each {item.name!r} of each {person.name!r}. "
            f"Pivot it to one row for each sample, as with pandas's table.pivot({pivot}). To read "
            f"it as it is, pass {flag('include', item.name)}."
        )
