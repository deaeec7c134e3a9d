"""The test that every rule must pass: it holds to the rounding of its cells."""

import numpy as np

from fondue_tf.detection.derived.relations import FEWEST_ROWS, MANY_GAPS
from fondue_tf.preprocessing.derived.base import ColumnsByName, Rule

MOST_SLIPS = 0.005  # The share of rows in which a rule may fail, to allow for typing errors.


def holds(rule: Rule, columns: ColumnsByName, leeway: float = 1.0) -> bool:
    """Tell whether a rule reproduces its column, to rounding, in nearly all testable rows.

    A close fit is not enough: the column is rebuilt from the rule, so whatever the rule misses is
    lost. `leeway` is the error allowed, as a multiple of the rounding error.
    """
    target = columns[rule.name].numbers
    is_present = ~np.isnan(target)
    for name in rule.sources:  # A source that is often missing can't stand in for the column.
        if np.isnan(columns[name].numbers[is_present]).mean() > MANY_GAPS:
            return False
    breach = rule.breach(columns)
    tested = target[~np.isnan(breach)]
    if not len(tested):
        return False
    # Rows with the commonest value aren't evidence, or any rule would fit a column of mostly zeros.
    telling = len(tested) - np.unique(tested, return_counts=True)[1].max()
    return bool(telling >= FEWEST_ROWS and np.sum(breach > leeway) <= MOST_SLIPS * telling)
