"""Finds which rows belong together, and so must be held out together: copies, groups or times."""

from typing import Any, NamedTuple

import numpy as np

from fondue_tf.data.dataset import Dataset, Part
from fondue_tf.data.names import Names, flag
from fondue_tf.data.sampling import some
from fondue_tf.detection import copies, image_copies, series, words
from fondue_tf.detection.counts import looks_like_counts
from fondue_tf.detection.groups import Ids, codes_of, find_ids
from fondue_tf.errors import ConfigError, DataError
from fondue_tf.records.results import HeldOutBy

# The fewest stretches into which time is cut: two to test on, two to validate on, and four for each
# other fold.
_STRETCHES = 20
# A stretch is this many times as long as the resemblance between rows lasts, so that few of its
# rows resemble those of the next.
_MEMORIES = 10
_GLANCE = 200  # The rows sampled to see whether a column holds whole numbers.
_MOST_KEYS = 500  # The most inputs that are checked as keys by which the file was sorted.
_YEARS = (1_000, 2_200)
_FEWEST_YEARS = 5


class Role(NamedTuple):
    """What a column turned out to be, why, and the flag that undoes that."""

    role: str
    reason: str
    undo: str | None = None


class Units(NamedTuple):
    """The rows of a dataset that belong together.

    Attributes:
        rows: The rows that have values and aren't copies.
        originals: For each row the one of `rows` that it is or copies, or −1 if it isn't used.
        units: The unit of each row.
        in_order: Whether units are held out in time order, the latest first, and not at random.
        times: The time of each row, if the units are stretches of time.
        roles: The columns that identify groups or give the times.
    """

    rows: np.ndarray
    originals: np.ndarray
    units: np.ndarray
    held_out_by: HeldOutBy
    in_order: bool
    times: np.ndarray | None
    roles: dict[str, Role]


def find_units(data: Dataset, groups: Any, time: str | None) -> Units:
    """Follow the user's `groups` or `time`, or else detect them. `none` turns a detection off."""
    seeks_groups = not (isinstance(groups, str) and groups == "none")
    seeks_time = time != "none"
    groups = groups if seeks_groups else None
    time = time if seeks_time else None
    if groups is not None and time:
        raise ConfigError("`groups` and `time` each say what to hold out. Give one of them.")
    columns = _Columns(data)
    used = data.with_values().rows
    used = used if data.weights is None else used[data.weights[used] > 0]
    is_table = len(used) > 1 and _may_have_structure(data)
    originals = np.full(len(data), -1)
    originals[used] = used
    if data.is_image and seeks_groups:
        originals[np.setdiff1d(used, image_copies.without_copies(Part(data, used)))] = -1
    elif is_table and seeks_groups:
        originals[used] = copies.originals(data.inputs, used)

    def distinct() -> np.ndarray:
        return np.flatnonzero(originals == np.arange(len(data)))

    kind, column, times, span = "rows", None, None, None
    roles: dict[str, Role] = {}
    if isinstance(groups, str):
        column = columns.find(groups, "groups")
        ids = columns.ids(distinct(), column) if is_table else Ids(column, {})
        roles = _id_roles(ids, Role("group", "--groups names it."), columns)
    elif groups is None and is_table and seeks_groups and not time:
        ids = columns.ids(distinct())
        column = ids.chosen
        reason = "It identifies groups of rows that are alike, and each is held out whole."
        roles = _id_roles(ids, Role("group", reason, flag("groups", "none")), columns)
        if column is None:
            rows = distinct()
            near = copies.near_originals(data.inputs, rows)
            originals[used] = near[np.searchsorted(rows, originals[used])]
    rows = distinct()
    units = np.where(originals >= 0, originals, np.arange(len(data)))
    in_order = False
    if column or groups is not None:
        kind = "groups"
        units = _group_codes(columns.values(column) if column else groups, data)[units]
    elif time or (is_table and seeks_time):
        column, times, span = (
            _given_time(columns, rows, time, is_table) if time else _timeline(columns, rows)
        )
    if times is not None:
        kind = "time"
        stretches, in_order = _stretches(times, rows, span)
        units = stretches[units]
        if column:
            reason = "Rows that are near in its order are alike, so stretches of it are held out."
            found = Role("time", reason, flag("time", "none"))
            roles[column] = Role("time", "--time names it.") if time else found
    count = len(rows) if kind == "rows" else len(np.unique(units[rows]))
    by = HeldOutBy(kind, column, count, len(used) - len(rows))
    return Units(rows, originals, units, by, in_order, times, roles)


class _Columns:
    """Every column of a source by name, whether it is an input or not."""

    def __init__(self, data: Dataset) -> None:
        self.data = data
        self.places = {name: place for place, name in enumerate(data.columns or ())}
        told = data.covariates
        self.covariates = dict(zip(told.columns or (), told.inputs.T, strict=True)) if told else {}
        aside = ({data.id_column: data.ids} if data.id_column else {}) | dict(data.aside)
        self.aside = {name: cells for name, cells in aside.items() if name not in self.covariates}

    def find(self, name: str, option: str) -> str:
        """Return a column's own spelling of its name."""
        return Names([*self.aside, *self.covariates, *self.places]).find(name, f"--{option} names")

    def values(self, name: str) -> np.ndarray:
        """Return a column's values, with the text of a category."""
        if name in self.places:
            return self.data.cells_of(name)
        return np.asarray((self.aside | self.covariates)[name])

    def role(self, name: str) -> str | None:
        """Return the role that the reader gave a column."""
        own = self.data.spec and self.data.spec.get(name)
        return own.role if own else None

    def is_settled(self, name: str) -> bool:
        """Tell whether the user or the file has said that an input is a measurement."""
        own = self.data.spec and self.data.spec.get(name)
        return bool(own and (own.is_included or own.kind in ("real", "ordered") or own.vector))

    def ids(self, rows: np.ndarray, given: str | None = None) -> Ids:
        """Find the columns that identify groups of some rows."""
        possible = self._possible_ids()
        return find_ids(self.data.inputs, rows, possible, self.places, self._clocks(), given)

    def _possible_ids(self) -> dict[str, np.ndarray]:
        """Return the columns of text or whole numbers that aren't times, in the file's order."""
        inputs = self.data.inputs
        is_whole = ~(inputs[some(len(inputs), _GLANCE)] % 1 > 0).any(axis=0)
        names = [name for name in self.aside if self.role(name) not in ("time", "label", "weight")]
        if inputs.shape[1] > 2:
            names += [n for n, at in self.places.items() if is_whole[at] and not self.is_settled(n)]
        order = {
            c.name: at for at, c in enumerate(self.data.spec.columns if self.data.spec else ())
        }
        names = [n for n in names if words.says_id(n) or not words.suggests_time(n)]
        return {name: self.values(name) for name in sorted(names, key=lambda n: order.get(n, -1))}

    def _clocks(self) -> list[np.ndarray]:
        """Return the columns of numbers that are named as times."""
        named = filter(words.suggests_time, (*self.aside, *self.places))
        return [cells for cells in map(self.values, named) if cells.dtype.kind in "iuf"]

    def sort_keys(self) -> list[np.ndarray]:
        """Return the columns by which the rows could have been sorted, other than times."""
        data = self.data
        inputs = dict(zip(data.source_names, data.inputs.T[:_MOST_KEYS], strict=False))
        keys = self.aside | self.covariates | inputs
        labels = [] if data.labels is None or data.labels.ndim > 1 else [data.labels]
        return labels + [key for name, key in keys.items() if not words.suggests_time(name)]


def _may_have_structure(data: Dataset) -> bool:
    """Tell whether to look for groups and time: in a plain table that has no test split."""
    if data.is_image or data.test or data.is_counts or not isinstance(data.inputs, np.ndarray):
        return False
    return data.inputs.shape[1] > 1 and not looks_like_counts(data.inputs)


def _id_roles(ids: Ids, chosen: Role, columns: _Columns) -> dict[str, Role]:
    """Return the roles of the chosen id and of the other id columns, which leave the inputs."""
    if ids.chosen is None:
        return {}
    others = {n: why for n, why in ids.others.items() if n in columns.places}
    if len(others) + 2 >= len(columns.places):  # Something must be left to model.
        others = {}
    roles = {name: Role("id", why, flag("include", name)) for name, why in others.items()}
    return {ids.chosen: chosen, **roles}


def _group_codes(values: Any, data: Dataset) -> np.ndarray:
    values = np.asarray(values)
    if data.positions is not None and values.ndim == 1 and len(values) > len(data):
        values = values[data.positions]
    if values.shape != (len(data),):
        raise ConfigError(
            f"`groups` must name a column, or have one value for each of the {len(data):,} rows; "
            f"got shape {values.shape}."
        )
    return codes_of(values)


class _Timeline(NamedTuple):
    """The column of times, each row's time, and over how many rows a resemblance lasts."""

    column: str | None = None
    times: np.ndarray | None = None
    span: int | None = None


def _given_time(columns: _Columns, rows: np.ndarray, time: str, is_table: bool) -> _Timeline:
    name = None if time == "rows" else columns.find(time, "time")
    times = series.as_times(columns.values(name)) if name else np.arange(len(columns.data))
    if times is None:
        raise DataError(
            f"--time names {name!r}, which holds neither numbers nor dates. Write them as in "
            "2024-01-31 09:30, or sort the rows and pass --time=rows."
        )
    times = _without_gaps(times)
    return _Timeline(name, times, _span(columns, rows, times) if is_table else None)


def _timeline(columns: _Columns, rows: np.ndarray) -> _Timeline:
    """Look for an order in which neighbours are alike: a date's, a year's, or the file's."""
    for name, values in columns.aside.items():
        if values.dtype.kind in "iuf" and not words.suggests_time(name):
            continue
        times = series.as_times(values)
        if times is not None and len(np.unique(times[~np.isnan(times)])) >= _STRETCHES:
            times = _without_gaps(times)
            if span := _span(columns, rows, times):
                return _Timeline(name, times, span)
    inputs, positions = columns.data.inputs, np.arange(len(columns.data))
    clocks = {}
    for name in filter(words.suggests_time, columns.places):
        if name not in columns.data.categories and not columns.is_settled(name):
            values = series.carried_forward(columns.values(name))
            if (np.diff(values[rows]) >= 0).all():
                clocks[name] = values
    for name, values in clocks.items():
        years = np.unique(values)
        is_year = len(years) >= _FEWEST_YEARS and _YEARS[0] < years[0] < years[-1] < _YEARS[1]
        others = np.delete(inputs, columns.places[name], axis=1)
        if is_year and (span := series.memory(others, rows)):
            return _Timeline(name, positions, span)
    span = series.memory(inputs, rows, columns.sort_keys())
    if not span:
        return _Timeline()
    # Name the clock so that it leaves the inputs. Its value in every later row would be out of
    # range.
    for name, values in clocks.items():
        if np.mean(np.diff(values[rows]) > 0) > 0.5:
            return _Timeline(name, values, span)
    return _Timeline(None, positions, span)


def _without_gaps(times: np.ndarray) -> np.ndarray:
    """In a file that is sorted by time, give a row with no time that of the row before it."""
    carried = series.carried_forward(times)
    steps = np.diff(carried)
    return carried if (steps >= 0).all() or (steps <= 0).all() else times


def _span(columns: _Columns, rows: np.ndarray, times: np.ndarray) -> int | None:
    timed = rows[~np.isnan(times[rows])]
    return series.memory(columns.data.inputs, timed[np.argsort(times[timed], kind="stable")])


def _stretches(times: np.ndarray, rows: np.ndarray, span: int | None) -> tuple[np.ndarray, bool]:
    """Cut time into stretches of equally many rows, and tell whether they are few and long."""
    count = max(len(rows) // (_MEMORIES * span) if span else 0, _STRETCHES)
    earlier = np.searchsorted(np.sort(times[rows]), times)  # Rows of one time stay together.
    return np.minimum(earlier * count // len(rows), count - 1), count == _STRETCHES
