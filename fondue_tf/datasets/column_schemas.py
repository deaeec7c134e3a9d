"""Fits the schema of a table, together with the rules that its columns obey."""

import dataclasses

from fondue_tf.data.dataset import Part
from fondue_tf.detection.derived import find_derived
from fondue_tf.detection.skips import find_skips
from fondue_tf.preprocessing.column_schema import ColumnSchema


def fit_columns(training: Part, derive: bool = True) -> ColumnSchema:
    """Fit each column's transform, and find the derived columns and the skipped questions."""
    derived = find_derived(training.data) if derive else None
    schema = ColumnSchema.fit(training, derived)
    return dataclasses.replace(schema, skipping=find_skips(training.data))
