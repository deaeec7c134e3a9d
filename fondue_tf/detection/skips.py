"""Finds skipped questions: values that are always missing after some answer to another one.

For example, working hours are missing for everyone who has no job. The question that decides is
called the gate.
"""

import collections
import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fondue_tf.data.dataset import Dataset, Part
from fondue_tf.data.privacy import LEAST_ROWS
from fondue_tf.detection.words import suggests_time
from fondue_tf.preprocessing.base import dense_sample
from fondue_tf.preprocessing.skips import Skip

_MOST_ROWS = 20_000
# The most columns searched. A wider table is no questionnaire, and every pair of columns would be
# tried.
_WIDEST = 2_000
# The fewest rows that must support a rule. With fewer, new rows would too often break it.
_FEWEST_ROWS = 20
_FALSE_ALARMS = 1e-4  # the chance of any rule in a table whose gaps fall at random
# The largest share of missing values among rows that weren't skipped. With more, the answer only
# makes a gap likelier, and isn't a rule.
_MOST_OTHER_GAPS = 0.5
# The smallest share of a column's gaps that a gate must explain. An accident, such as one site
# losing a form, explains fewer.
_LEAST_EXPLAINED = 0.25
_MOST_OPTIONS = 12  # The most options of a question. A category with more lists places or things.
_SAME_ROWS = 0.9  # Two answers that share this many of their rows say the same thing.


class _Run(NamedTuple):
    """Some neighbouring answers of a gate, whose rows all have a gap.

    Attributes:
        first: The position of the lowest among the gate's answers.
        last: That of the highest.
        rows: Marks the rows that gave one of them.
    """

    gate: int
    first: int
    last: int
    rows: np.ndarray


class _Gate:
    """A column whose answers might skip others."""

    def __init__(self, place: int, values: np.ndarray, is_category: bool) -> None:
        self.place = place
        self.is_category = is_category
        self.is_known = ~np.isnan(values)
        self.answers = np.unique(values[self.is_known])
        self.codes = np.searchsorted(self.answers, values)  # A gap comes after all the answers.
        self.counts = self._count(self.codes)

    def runs(self, is_gap: np.ndarray) -> Iterator[_Run]:
        """Yield each level, or maximal range of numbers, whose rows all have a gap in `is_gap`."""
        is_empty = self._count(self.codes[is_gap]) == self.counts
        if self.is_category:
            firsts = lasts = np.flatnonzero(is_empty)
        else:
            edges = np.diff(is_empty.astype(int), prepend=0, append=0)
            firsts = np.flatnonzero(edges > 0)
            lasts = np.flatnonzero(edges < 0) - 1
        totals = np.append(0, np.cumsum(self.counts))
        is_large = totals[lasts + 1] - totals[firsts] >= _FEWEST_ROWS
        for first, last in zip(firsts[is_large].tolist(), lasts[is_large].tolist(), strict=True):
            if self._could_skip(first, last):
                yield _Run(self.place, first, last, (self.codes >= first) & (self.codes <= last))

    def is_sharp(self, run: _Run, is_gap: np.ndarray, is_asked: np.ndarray) -> bool:
        """Tell whether most rows that were asked have an answer, even just beyond the run."""
        is_open = is_asked & self.is_known
        if not _is_mostly_answered(is_gap[is_open]):
            return False
        for end, side in () if self.is_category else self._limits(run.first, run.last):
            steps = side * (self.codes - end)
            beyond = np.sort(steps[is_open & (steps > 0)])[:_FEWEST_ROWS]
            is_near = is_open & (steps > 0) & (steps <= beyond.max(initial=0))
            if not _is_mostly_answered(is_gap[is_near]):
                return False
        return True

    def rule(self, run: _Run) -> Skip:
        """Return the rule of a run, with no columns yet."""
        if self.is_category:
            level = float(self.answers[run.first])
            return Skip(self.place, level, level, ())
        limits = self._limits(run.first, run.last)
        ends = {side: float(self.answers[end]) for end, side in limits}
        shared = np.flatnonzero(self.counts >= LEAST_ROWS)
        nearest = [*shared[shared < run.first][-1:], *shared[shared > run.last][:1]]
        asked = tuple(self.answers[nearest].tolist())
        if run.first == run.last:
            ends = dict.fromkeys((-1, 1), float(self.answers[run.first]))
        return Skip(self.place, ends.get(-1), ends.get(1), (), nearest=asked)

    def _could_skip(self, first: int, last: int) -> bool:
        """Tell whether some answers are options of a question, or one end of a quantity."""
        limits = self._limits(first, last)
        # A run must end at an answer that several rows share, and not just where the gaps happen to
        # end.
        if not limits or any(self.counts[end] < LEAST_ROWS for end, _ in limits):
            return False
        is_tail = len(limits) == 1 and not self.is_category
        return is_tail or len(self.answers) <= _MOST_OPTIONS

    def _limits(self, first: int, last: int) -> list[tuple[int, int]]:
        """Return the ends of a run that have other answers beyond them, each with its side."""
        ends = ((first, -1), (last, 1))
        return [(end, side) for end, side in ends if 0 <= end + side < len(self.answers)]

    def _count(self, codes: np.ndarray) -> np.ndarray:
        return np.bincount(codes, minlength=len(self.answers) + 1)[:-1]


def find_skips(data: Dataset) -> tuple[Skip, ...]:
    """Return the rules of skipping that a table's rows keep without exception.

    Rows that are held out count too, since one exception refutes a rule and no loss depends on it.
    """
    if data.inputs.shape[1] > _WIDEST:
        return ()
    sample = dense_sample(data.with_values(), _MOST_ROWS)
    values = np.asarray(sample.read(), float)
    is_gap = np.isnan(values)
    gaps = is_gap.sum(axis=0)
    targets = np.flatnonzero((gaps >= _FEWEST_ROWS) & (gaps < len(values))).tolist()
    if not targets:
        return ()
    if data.censored is not None:
        values = np.where(data.censored[sample.rows] != 0, np.nan, values)
    gates = {
        place: _Gate(place, values[:, place], name in data.categories)
        for place, name in enumerate(data.source_names)
    }
    periods = list(_periods(sample, values))
    gates = {n: gate for n, gate in gates.items() if gate.counts.max(initial=0) >= LEAST_ROWS}
    tests = len(targets) * sum(len(gate.answers) for gate in gates.values())
    least = np.log(max(tests, 1) / _FALSE_ALARMS)
    skipped: dict[Skip, list[int]] = {}
    for target in targets:
        others = (gate for gate in gates.values() if gate.place != target)
        runs = [run for gate in others for run in gate.runs(is_gap[:, target])]
        # Drop runs that coincide with whole periods. A value that wasn't recorded in some years
        # still existed, so it is missing and not skipped.
        runs = [run for run in runs if not any(_is_whole(run, codes) for codes in periods)]
        for run in _causes(gates, runs, is_gap[:, target], least):
            skipped.setdefault(gates[run.gate].rule(run), []).append(target)
    rules = [dataclasses.replace(rule, skipped=tuple(places)) for rule, places in skipped.items()]
    rules = [_with_other_gaps(rule, rules, values, is_gap) for rule in rules]
    # Sort by the gate's own gaps, which puts each question before those that it skips.
    return tuple(
        sorted(rules, key=lambda rule: (gaps[rule.gate], rule.gate, rule.high is None, rule.high))
    )


def _periods(sample: Part, values: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the codes of each time column whose values many rows share, such as a year.

    A missing time has the code −1. A column that contains 0 is taken for a duration, and left out.
    """
    inputs = dict(zip(sample.data.source_names, values.T, strict=True))
    aside = {name: cells[sample.rows] for name, cells in sample.data.aside.items()}
    for name, cells in (inputs | aside).items():
        if suggests_time(name) and not np.any(cells == 0):
            texts = cells.astype(str)
            codes = np.unique(texts, return_inverse=True)[1]
            if codes.max() < len(codes) / LEAST_ROWS:
                yield np.where(np.isin(texts, ("", "nan")), -1, codes)


def _is_whole(run: _Run, codes: np.ndarray) -> bool:
    """Tell whether a run's rows are just those of some periods.

    A column that is mostly missing inside or outside the run gives no periods. It is itself a
    skipped question, as working hours are.
    """
    inside = codes[run.rows]
    outside = codes[~run.rows]
    if not (_is_mostly_answered(inside < 0) and _is_mostly_answered(outside < 0)):
        return False
    return not np.isin(outside, inside[inside >= 0]).any()


def _causes(
    gates: dict[int, _Gate], runs: list[_Run], is_gap: np.ndarray, least: float
) -> list[_Run]:
    """Choose the runs that account for a column's gaps, greedily and the strongest first."""
    chosen: list[_Run] = []
    is_asked = np.ones(len(is_gap), bool)
    while runs:
        surprises = [_surprise(run, is_gap, is_asked & gates[run.gate].is_known) for run in runs]
        if max(surprises) < least:
            break
        chosen.append(runs.pop(int(np.argmax(surprises))))
        is_asked &= ~chosen[-1].rows
    unexplained = np.count_nonzero(is_gap & is_asked)
    explained = collections.Counter[int]()
    for run in chosen:
        explained[run.gate] += int(run.rows.sum())
    main = [
        gate for gate, rows in explained.items() if rows >= _LEAST_EXPLAINED * (rows + unexplained)
    ]
    chosen = [run for run in chosen if run.gate in main]
    is_asked = ~np.any([np.zeros_like(is_asked), *(run.rows for run in chosen)], axis=0)
    twins = [run for run in runs if any(_are_same(run, other) for other in chosen)]
    return [run for run in chosen + twins if gates[run.gate].is_sharp(run, is_gap, is_asked)]


def _surprise(run: _Run, is_gap: np.ndarray, is_open: np.ndarray) -> float:
    """Return −log of the chance that a run's open rows all have gaps, if those fell at random."""
    from scipy.special import gammaln  # Imported here so that `fondue dimension` starts quickly.

    rows = np.count_nonzero(is_open)
    gaps = np.count_nonzero(is_gap & is_open)
    own = np.count_nonzero(run.rows & is_open)
    return gammaln(rows + 1) - gammaln(rows - own + 1) - gammaln(gaps + 1) + gammaln(gaps - own + 1)


def _are_same(run: _Run, other: _Run) -> bool:
    return np.sum(run.rows & other.rows) >= _SAME_ROWS * np.sum(run.rows | other.rows)


def _is_mostly_answered(is_gap: np.ndarray) -> bool:
    return is_gap.sum() < _MOST_OTHER_GAPS * len(is_gap)


def _with_other_gaps(rule: Skip, rules: list[Skip], values: np.ndarray, is_gap: np.ndarray) -> Skip:
    answers = values[:, rule.gate]
    is_other = ~np.isnan(answers)
    for each in rules:
        if each.gate == rule.gate:
            is_other &= ~each.holds(answers)
    is_empty = is_gap[:, rule.skipped].all(axis=1)
    others = int(np.sum(is_empty & is_other))
    own = int(rule.holds(answers).sum())
    # Smoothed, so that a case unseen in training doesn't get probability 0.
    share = (others + 0.5) / (int(is_other.sum()) + 1)
    explains = own / int(np.sum(is_empty & ~np.isnan(answers)))
    return dataclasses.replace(rule, other_gaps=share, explains=explains)
