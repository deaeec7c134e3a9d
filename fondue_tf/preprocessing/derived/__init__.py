"""Columns that are computed from others, such as totals. A model is given only the rest."""

from fondue_tf.preprocessing.derived.step import Derived

__all__ = ["Derived"]
