"""Puts the rows of new data in order within their groups, as a model's `Panel` says."""

from typing import NamedTuple

import numpy as np

from fondue_tf.data.dataset import Dataset, Part
from fondue_tf.data.names import Names
from fondue_tf.detection.groups import codes_of
from fondue_tf.detection.series import as_times
from fondue_tf.errors import warn
from fondue_tf.preprocessing.panel import Panel

# The largest share of steps between neighbouring rows in which a clock may stand still. A column
# with more ties, such as the year in monthly data, is too coarse to order the rows.
_MOST_TIES = 0.1
# The expected difference between two unrelated rows, in mean absolute deviations.
_UNRELATED = 2**0.5
# A floor on each column's roughness, so that a column that is nearly constant within groups can't
# decide the order alone.
_SMOOTHEST = 0.01
# A clock is preferred to the file's order even if it is this many times rougher, because it also
# gives the length of each step.
_CLOCK_MARGIN = 1.05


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
    """Order rows by the time column that makes neighbours most alike, or by the file's order.

    Args:
        panel: The model's columns of groups and times.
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
    """Return how much neighbouring rows differ under an ordering. Lower is smoother.

    This is the geometric mean, over the columns, of the mean step between neighbours in mean
    absolute deviations. `pairs` is the number of neighbouring pairs there could be. Any that this
    ordering lacks count as unrelated rows.
    """
    ordered = np.ma.masked_invalid(values[line.order])
    spreads = np.abs(ordered - ordered.mean(axis=0)).mean(axis=0)
    steps = np.abs(ordered[1:] - ordered[:-1])[line.has_previous].mean(axis=0) / spreads
    share = line.has_previous.sum() / pairs
    steps = share * np.ma.filled(steps, _UNRELATED) + (1 - share) * _UNRELATED
    return float(np.exp(np.log(np.maximum(steps, _SMOOTHEST)).sum() / max(len(steps), 1)))
