"""Finding the columns that are determined by other columns, such as totals and ratios."""

from fondue_tf.detection.derived.finding import find_derived

__all__ = ["find_derived"]
