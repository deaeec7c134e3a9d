"""Finds the columns whose values name the subjects, firms or sites that the rows came from.

Rows with the same id resemble each other, but so do rows with the same class or the same value of a
measurement. So an id needs further evidence: the file is sorted by it, its groups have equal sizes,
or each group's mean is unrelated to the means of the neighbouring ids.
"""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fondue_tf.data.sampling import rank_scores, some
from fondue_tf.detection import words
from fondue_tf.detection.resemblance import Resemblance, column_scores, components, resemblance

# The fewest groups of an id. Fewer are classes, and holding one out would hide much of the data.
_FEWEST_GROUPS = 8
_MANY_GROUPS = 15  # With fewer groups than this, an id needs further evidence, such as its name.
_LARGEST_GROUP = 0.3  # The largest share of the rows that one group may hold.
_FEWEST_PAIRED = 0.4  # The smallest share of rows that must be in groups of two or more.
_MOST_ROWS = 5_000
_MOST_COLUMNS = 64
_MOST_CANDIDATES = 100
# Groups are contiguous if this share of rows, apart from each group's first, directly follow a row
# of their own group.
_TOGETHER = 0.9
_RISING = 0.9  # A column counts as sorted if this share of its steps go the same way.
# Groups count as equal in size if the median is this share of the largest, as in a panel with a few
# missing rows.
_ONE_SIZE = 0.9
_DENSE = 0.7  # Ids assigned by counting use at least this share of the numbers in their range.
# If the frequencies of neighbouring values correlate above this, the column follows a smooth
# distribution, as a measurement does.
_HUMPED = 0.5
_SURE = 4.0  # A resemblance must exceed this many standard errors.
# Groups differ if they explain this share of the variance, averaged over the columns.
_ALIKE = 0.02
# Groups also differ if they explain this share of any one column, such as a person's sex.
_CONSTANT = 0.5
# Groups differ in every direction if they explain this share of the median principal component.
_EVERYWHERE = 0.1
# A column is a measurement, not an id, if its rank correlation with another column exceeds this.
_FOLLOWS = 0.3
_FOLLOWS_SORTED = 0.45  # The same threshold for a column by which the file is sorted.
_MOST_CLASSES = 100  # A column with more values is no label, whatever its name.
# The largest share of rows in one group, when differing group means are the only evidence of an id.
_LARGEST_UNSIGNED = 0.15
_SAME_PARTS = 0.98  # Two columns are the same id if they agree on this share of the groups.


class Ids(NamedTuple):
    """The columns that identify groups of rows.

    Attributes:
        chosen: The one whose groups are held out, or None.
        others: Columns that make the same groups, and other ids, each with its reason.
    """

    chosen: str | None
    others: dict[str, str]


def codes_of(values: np.ndarray) -> np.ndarray:
    """Number the distinct values from 0, in order. Each missing value gets its own number."""
    is_missing = _is_missing(values)
    present = values[~is_missing]
    present = present if values.dtype.kind in "iuf" else present.astype(str)
    codes = np.empty(len(values), int)
    distinct, codes[~is_missing] = np.unique(present, return_inverse=True)
    codes[is_missing] = len(distinct) + np.arange(is_missing.sum())
    return codes


def _is_missing(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind in "iuf":
        return np.isnan(values)
    return np.isin(values.astype(str), ["", "nan", "NA", "None", "<NA>", "NaT"])


@dataclass(frozen=True, eq=False)
class _Partition:
    """The groups that one column makes of the rows in which it has a value.

    Attributes:
        rows: Those rows, as places in the table.
        codes: The group of each, numbered in the order of the values.
        values: The distinct numbers, or None for text.
        place: The column's place among the inputs, or None if it isn't modelled.
    """

    name: str
    rows: np.ndarray
    codes: np.ndarray
    values: np.ndarray | None
    place: int | None

    @classmethod
    def of(cls, name: str, cells: np.ndarray, rows: np.ndarray, place: int | None) -> "_Partition":
        rows = rows[~_is_missing(cells[rows])]
        is_number = cells.dtype.kind in "iuf"
        present = cells[rows] if is_number else cells[rows].astype(str)
        values, codes = np.unique(present, return_inverse=True)
        return cls(name, rows, codes, values if is_number else None, place)

    @functools.cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes)

    @property
    def could_be_groups(self) -> bool:
        paired = self.sizes[self.sizes > 1]
        count = len(self.codes)
        is_enough = len(paired) >= _FEWEST_GROUPS and paired.sum() >= _FEWEST_PAIRED * count
        return bool(is_enough and paired.max() <= _LARGEST_GROUP * count)

    @functools.cached_property
    def is_together(self) -> bool:
        """Whether the rows of a group follow one another."""
        stays = np.count_nonzero(np.diff(self.codes) == 0)
        return bool(stays >= _TOGETHER * (len(self.codes) - len(self.sizes)))

    @property
    def is_sorted(self) -> bool:
        steps = np.diff(self.codes)
        return self.is_together and bool(np.mean(steps[steps != 0] > 0) >= _RISING)

    @property
    def is_one_size(self) -> bool:
        return bool(np.median(self.sizes) >= _ONE_SIZE * self.sizes.max())

    @property
    def is_humped(self) -> bool:
        """Whether the values' frequencies rise and fall smoothly, as a measurement's do."""
        sizes = np.log(self.sizes)
        if self.values is None or self.is_one_size or not (sizes[1:].std() and sizes[:-1].std()):
            return False
        return bool(np.corrcoef(sizes[1:], sizes[:-1])[0, 1] > _HUMPED)

    @property
    def is_dense(self) -> bool:
        """Whether its numbers go up in even steps, as ids that were counted out do."""
        if self.values is None:
            return True
        step = np.diff(self.values).min()
        return bool(len(self.values) >= _DENSE * (np.ptp(self.values) / step + 1))

    @property
    def is_named_as_measured(self) -> bool:
        """Whether its name is that of a quantity, or of a label."""
        is_label = words.suggests_class(self.name) and len(self.sizes) <= _MOST_CLASSES
        return is_label or words.suggests_quantity(self.name)

    def sample(self) -> np.ndarray:
        """Return the positions of some of its rows. Small groups are taken whole."""
        count = len(self.codes)
        if count <= _MOST_ROWS or len(self.sizes) < _MOST_ROWS / _FEWEST_GROUPS:
            return some(count, _MOST_ROWS)
        return np.flatnonzero(self.codes < len(self.sizes) * _MOST_ROWS // count)

    def agrees_with(self, other: "_Partition") -> bool:
        """Tell whether two columns make the same groups."""
        _, mine, theirs = np.intersect1d(self.rows, other.rows, True, return_indices=True)
        first, second = self.codes[mine], other.codes[theirs]
        pairs = len(np.unique(first * len(other.sizes) + second))
        fewest = min(len(np.unique(first)), len(np.unique(second)))
        return len(mine) > len(self.rows) / 2 and fewest >= _SAME_PARTS * pairs


class _Table:
    """The inputs, against which a partition is tested, and the table's columns of times."""

    def __init__(self, inputs: np.ndarray, clocks: Sequence[np.ndarray]) -> None:
        self._inputs = inputs
        self._clocks = clocks
        self._columns = some(inputs.shape[1], _MOST_COLUMNS)
        self._rows = np.empty(0, int)
        self._scores = np.empty((0, 0))

    def scores(self, partition: _Partition) -> tuple[np.ndarray, np.ndarray]:
        """Return the other columns' scores in some of a partition's rows, and their groups."""
        at = partition.sample()
        if not np.array_equal(rows := partition.rows[at], self._rows):
            self._rows = rows
            self._scores = column_scores(self._inputs[np.ix_(rows, self._columns)].astype(float))
        scores = self._scores[:, self._columns != partition.place]
        if partition.place is not None and partition.values is not None and partition.is_sorted:
            # Ignore columns that are sorted along with this one. They may be the id of a larger
            # unit, or bands of this same measurement.
            scores = scores[:, [not _only_rises_or_falls(column) for column in scores.T]]
        return scores[:, (np.abs(scores) > 0).any(axis=0)], partition.codes[at]

    def is_measured(self, partition: _Partition) -> bool:
        """Tell whether other columns rise or fall with a column's numbers.

        Ids assigned in order may follow a trend too, so a sorted column needs a higher correlation.
        """
        if partition.values is None or partition.place is None:
            return False
        if partition.is_sorted and (partition.is_dense or partition.is_one_size):
            return False
        scores, codes = self.scores(partition)
        ranks = rank_scores(codes[:, None].astype(float))
        strongest = np.abs(np.nanmean(ranks * scores, axis=0)).max(initial=0)
        return bool(strongest > (_FOLLOWS_SORTED if partition.is_sorted else _FOLLOWS))

    def has_clock(self, partition: _Partition) -> bool:
        """Tell whether some time rises within each group, and starts again with the next."""
        is_inside = np.diff(partition.codes) == 0
        for clock in self._clocks:
            steps = np.diff(clock[partition.rows])
            inside, across = steps[is_inside], steps[~is_inside]
            inside, across = inside[~np.isnan(inside)], across[~np.isnan(across)]
            if len(inside) and len(across) and np.mean(inside > 0) >= _RISING > np.mean(across > 0):
                return True
        return False


def _only_rises_or_falls(column: np.ndarray) -> bool:
    steps = np.diff(column[~np.isnan(column)])
    rises, falls = np.sum(steps > 0), np.sum(steps < 0)
    return bool(max(rises, falls) >= _RISING * (rises + falls))


def find_ids(
    inputs: np.ndarray,
    rows: np.ndarray,
    columns: Mapping[str, np.ndarray],
    places: Mapping[str, int],
    clocks: Sequence[np.ndarray],
    given: str | None = None,
) -> Ids:
    """Find the ids among some columns of text or whole numbers.

    Args:
        inputs: The table that is modelled.
        rows: The rows of it to look at.
        columns: The cells of each column that could be an id, in the order of the file.
        places: Where those that are modelled stand among the inputs.
        clocks: The numbers of the columns that are named as times.
        given: The column that the user chose. Then only columns with the same groups are sought.
    """
    names = sorted(columns, key=lambda name: not words.suggests_id(name))[:_MOST_CANDIDATES]
    every = [_Partition.of(n, columns[n], rows, places.get(n)) for n in columns if n in names]
    partitions = [each for each in every if each.could_be_groups]
    table = _Table(inputs, clocks)
    if given and given in columns:
        chosen = _Partition.of(given, columns[given], rows, places.get(given))
        return Ids(given, _companions(chosen, [], partitions, table))
    if given:
        return Ids(given, {})
    found = [each for each in partitions if _has_sign(each, table) and _is_id(each, table)]
    # This weaker test is only a fallback, since a trait of each unit, such as a person's age,
    # passes it too.
    found = found or [each for each in partitions if _differs_everywhere(each, table)]
    if not found:
        return Ids(None, {})
    chosen = _choose(found)
    return Ids(chosen.name, _companions(chosen, found, partitions, table))


def _has_sign(partition: _Partition, table: _Table) -> bool:
    """Tell whether a column looks like an id, before its rows are compared."""
    if partition.place is None:  # Holding out by a column that isn't modelled costs nothing.
        return True
    if partition.is_named_as_measured:
        return False
    is_named = words.suggests_id(partition.name)
    is_many = len(partition.sizes) >= _MANY_GROUPS
    if partition.values is not None:
        is_balanced = is_many and partition.is_one_size and not partition.is_together
        is_sorted = partition.is_sorted and (is_many or is_named or table.has_clock(partition))
        return is_sorted or is_balanced or (is_named and not partition.is_humped)
    if is_many:
        is_laid_out = partition.is_together or partition.is_one_size
        return is_named or is_laid_out or len(partition.sizes) > _MOST_CLASSES
    return is_named or (partition.is_together and table.has_clock(partition))


def _is_id(partition: _Partition, table: _Table) -> bool:
    """Tell whether the rows of a group are alike, beyond any smooth trend in the column's value."""
    is_laid_out = partition.is_together or partition.is_one_size
    if partition.place is None and is_laid_out and not partition.is_humped:
        return True
    scores, codes = table.scores(partition)
    if not scores.size:
        return False
    found = resemblance(scores, codes)
    if partition.values is None:
        return _stands_out(found.shared, found)
    if table.is_measured(partition):
        return False
    # Ids assigned in order may follow a trend. So if the column is sorted, and its name or a clock
    # also suggests an id, the trend isn't discounted.
    is_told = words.suggests_id(partition.name) or table.has_clock(partition)
    has_two_signs = partition.is_sorted and is_told and not partition.is_humped
    return _stands_out(found.shared if has_two_signs else found.own, found)


def _stands_out(shares: np.ndarray, found: Resemblance) -> bool:
    # Columns that are correlated repeat one another's errors, so each counts as half.
    mean_error = found.error / np.sqrt(max(len(shares) / 2, 1))
    is_alike = shares.mean() > max(_ALIKE, _SURE * mean_error)
    return bool(is_alike or (shares > np.maximum(_CONSTANT, _SURE * found.errors)).any())


def _differs_everywhere(partition: _Partition, table: _Table) -> bool:
    """Tell whether the group means differ in every direction. Classes differ in only a few."""
    is_many = len(partition.sizes) >= _MANY_GROUPS
    is_open = not partition.is_named_as_measured
    is_small = partition.sizes.max() <= _LARGEST_UNSIGNED * len(partition.codes)
    is_small = is_small or partition.is_together
    if not (is_many and is_open and is_small and partition.is_dense) or partition.is_humped:
        return False
    scores, codes = table.scores(partition)
    if not scores.size:
        return False
    found = resemblance(components(scores), codes)
    share = np.median(found.shared if partition.values is None else found.own)
    return bool(share > max(_EVERYWHERE, _SURE * found.error))


def _choose(found: list[_Partition]) -> _Partition:
    """Choose among several ids: by contiguous groups, then by name, then the finest.

    Layout and names come first because a few missing values don't change them.
    """
    best = max((each.is_together, words.suggests_id(each.name)) for each in found)
    rivals = [each for each in found if (each.is_together, words.suggests_id(each.name)) == best]
    finest = max(len(each.sizes) for each in rivals)
    return next(each for each in rivals if len(each.sizes) > finest / 2)


def _companions(
    chosen: _Partition, found: list[_Partition], partitions: list[_Partition], table: _Table
) -> dict[str, str]:
    """Return the other id columns with reasons. A trait that differs for each unit isn't one."""
    others = {}
    for each in partitions:
        is_marked = each.values is None or each.is_sorted or words.suggests_id(each.name)
        if each.name == chosen.name or not is_marked or words.suggests_quantity(each.name):
            continue
        if each.agrees_with(chosen) and not table.is_measured(each):
            others[each.name] = f"It makes the same groups as {chosen.name!r}."
        elif each in found and each.values is not None:
            others[each.name] = "Its numbers identify other groups of rows, and measure nothing."
    return others
