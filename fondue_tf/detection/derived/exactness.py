"""The test that every rule must pass: it holds to the rounding of its cells."""

import numpy as np

from fondue_tf.detection.derived.relations import FEWEST_ROWS, MANY_GAPS
from fondue_tf.preprocessing.derived.base import ColumnsByName, Rule

MOST_SLIPS = 0.005  # of the rows, in which a rule may be broken by a slip of the pen


def holds(rule: Rule, columns: ColumnsByName, leeway: float = 1.0) -> bool:
    """Tell whether a rule gives its column's cells, in next to all the rows that can show it.

    A close fit is not enough, since the column is rebuilt from the rule and its own part is lost.
    `leeway` is how many times the rounding it may be off.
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
    # A column that is nearly always 0 would seem to be fixed, by the rows in which it is.
    telling = len(tested) - np.unique(tested, return_counts=True)[1].max()
    return bool(telling >= FEWEST_ROWS and np.sum(breach > leeway) <= MOST_SLIPS * telling)
