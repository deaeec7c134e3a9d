"""Finding the columns that others fix."""

from fondue_tf.detection.derived.finding import find_derived

__all__ = ["find_derived"]
