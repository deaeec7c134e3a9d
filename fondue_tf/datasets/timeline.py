"""Puts the rows of new data in order within their groups, as a model's `Panel` says."""

from typing import NamedTuple

import numpy as np

from fondue_tf.data.dataset import Dataset, Part
from fondue_tf.data.names import Names
from fondue_tf.detection.groups import codes_of
from fondue_tf.detection.series import as_times
from fondue_tf.errors import warn
from fondue_tf.preprocessing.panel import Panel

_MOST_TIES = 0.1  # of the steps. With more it isn't a clock, but like the year of monthly rows.
_UNRELATED = 2**0.5  # the mean step between unrelated rows, in mean deviations
_SMOOTHEST = 0.01  # A column that hardly moves within its groups shouldn't decide alone.
_CLOCK_MARGIN = 1.05  # A clock also shows the lengths of the steps, so it wins a near tie.


class Timeline(NamedTuple):
    """Some rows, sorted by group and then by time.

    Attributes:
        order: The position of each among the rows that were given.
        groups: The number of its group. A row without a group or a time has one of its own.
        times: Its time, in typical steps.
    """

    order: np.ndarray
    groups: np.ndarray
    times: np.ndarray

    @property
    def has_previous(self) -> np.ndarray:
        """For each row but the first, whether the row before it is of its group."""
        return self.groups[1:] == self.groups[:-1]


def timeline(panel: Panel, part: Part, values: np.ndarray) -> Timeline | None:
    """Order some rows by the clock under which neighbours are most alike, or as the file does.

    Args:
        panel: The model's.
        part: The rows.
        values: Their numbers other than the clocks, on which neighbours are compared.

    Returns:
        None if no row has a neighbour.
    """
    groups = np.zeros(len(part.rows), int)
    if panel.group:
        cells = _column(part.data, panel.group)
        if cells is None:
            warn(f"The data has no column {panel.group!r}, so each row is filled on its own.")
            return None
        groups = codes_of(cells[part.rows])
    has_data = np.isin(part.rows, part.of_data().rows)
    by_file = _sorted(groups, np.where(has_data, _places_within(groups), np.nan))
    if not by_file.has_previous.any():
        return None
    best = by_file
    pairs = by_file.has_previous.sum()
    least = _CLOCK_MARGIN * _roughness(by_file, values, pairs)
    for name in panel.clocks:
        cells = _column(part.data, name)
        times = None if cells is None else as_times(cells[part.rows])
        if times is None:
            continue
        found = _sorted(groups, np.where(has_data, times, np.nan))
        steps = np.diff(found.times)[found.has_previous]
        if not len(steps) or np.mean(steps == 0) > _MOST_TIES:
            continue
        roughness = _roughness(found, values, pairs)
        if roughness <= least:
            best = found._replace(times=found.times / np.median(steps))
            least = roughness
    return best


def _column(data: Dataset, name: str) -> np.ndarray | None:
    """Return a column of any role, with the text of a category, or None if the data lacks it."""
    for table in filter(lambda each: each is not None, (data, data.covariates)):
        assert table is not None
        if table.columns and name in table.columns:
            values = np.asarray(table.inputs[:, table.columns.index(name)], float)
            levels = table.categories.get(name)
            if not levels:
                return values
            return np.array([*levels, ""], object)[np.nan_to_num(values, nan=-1).astype(int)]
    others = {data.id_column: data.ids} if data.id_column else {}
    others |= {**data.other_ids, **data.aside}
    own = Names(others).get(name)
    return None if own is None else np.asarray(others[own])


def _places_within(groups: np.ndarray) -> np.ndarray:
    """Return how many rows of its group come before each row."""
    order = np.argsort(groups, kind="stable")
    places = np.empty(len(groups))
    places[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return places


def _sorted(groups: np.ndarray, times: np.ndarray) -> Timeline:
    is_alone = ~np.isfinite(times)
    groups = np.where(is_alone, groups.max() + np.cumsum(is_alone), groups)
    times = np.where(is_alone, 0, times)
    order = np.lexsort((times, groups))
    return Timeline(order, groups[order], times[order])


def _roughness(line: Timeline, values: np.ndarray, pairs: int) -> float:
    """Return the geometric mean over the columns of the step between neighbours, in deviations.

    Of the `pairs` of neighbours that there could be, those that the order lacks count as unrelated.
    """
    ordered = np.ma.masked_invalid(values[line.order])
    spreads = np.abs(ordered - ordered.mean(axis=0)).mean(axis=0)
    steps = np.abs(ordered[1:] - ordered[:-1])[line.has_previous].mean(axis=0) / spreads
    share = line.has_previous.sum() / pairs
    steps = share * np.ma.filled(steps, _UNRELATED) + (1 - share) * _UNRELATED
    return float(np.exp(np.log(np.maximum(steps, _SMOOTHEST)).sum() / max(len(steps), 1)))
