"""Finds the columns that are the logarithm of another."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from fondue_tf.detection.derived.exactness import holds
from fondue_tf.detection.derived.lookups import monotone_pairs
from fondue_tf.preprocessing.derived.base import ColumnsByName, decimals_of, step_of
from fondue_tf.preprocessing.derived.logarithms import Logarithm

_BASES = (math.e, 10.0, 2.0)
_SHIFTS = (0.0, 1.0)


def find_logarithms(columns: ColumnsByName) -> Iterator[Logarithm]:
    """Yield a rule for each column that is log(x) or log(1 + x) of another column x."""
    names = [name for name, column in columns.items() if not column.levels]
    if len(names) < 2:
        return
    values = np.array([columns[name].numbers for name in names]).T
    found: set[int] = set()
    for source, target in monotone_pairs(values, np.arange(len(names))):
        decimals = decimals_of(values[:, target])
        # A target of whole numbers is left to the search for bands.
        if {source, target} & found or decimals == 0:
            continue
        # Either column determines the other. Take as derived the later one, or an earlier one whose
        # name starts with "l", as in log_income.
        if target < source and not names[target].casefold().startswith("l"):
            continue
        step = step_of(decimals_of(values[:, source]))
        for base, shift in itertools.product(_BASES, _SHIFTS):
            rule = Logarithm(names[target], (names[source],), base, shift, decimals, step)
            if holds(rule, columns):
                found.add(target)
                yield rule
                break
