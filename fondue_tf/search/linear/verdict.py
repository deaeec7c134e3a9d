"""Decides what a linear model can say about a table, and whether that is enough."""

from dataclasses import dataclass

import numpy as np

from fondue_tf.data.dataset import Part
from fondue_tf.datasets.splitting import Splitter
from fondue_tf.preprocessing.base import dense_sample
from fondue_tf.preprocessing.column_schema import ColumnSchema
from fondue_tf.records.seeds import generator
from fondue_tf.search.linear import series
from fondue_tf.search.linear.bends import measure_bends
from fondue_tf.search.linear.count import Count, count_factors
from fondue_tf.search.linear.reading import read_numbers, read_ratings
from fondue_tf.search.linear.straight_lining import straight_liners

_MOST_ROWS = 20_000  # as for the network
_MOST_COLUMNS = 2_000  # The cost grows as their cube.
_FEWEST_COLUMNS = 2
_FEWEST_ROWS = 15
_MOSTLY = 0.5  # of the columns
_LEAST_GAIN = 0.02  # nats for one row, by the strongest direction. The network asks as much.


@dataclass(frozen=True)
class Verdict:
    """What a linear model finds.

    Attributes:
        count: The number of linear factors.
        values: The rows that were counted on.
        inputs: The input of the schema that each of their columns is. It is None for a series,
            whose rows are changes.
        is_straight: Whether the count was tested, and no bend was found. The table then needs at
            least this many latents.
        why_not_enough: What only the network can judge, in a few words, or "".
        trending: The number of columns that have a steady trend.
        straight_liners: The ids of the rows that weren't counted on, since they repeat one answer.
    """

    count: Count
    values: np.ndarray
    inputs: np.ndarray | None
    is_straight: bool
    why_not_enough: str
    trending: int = 0
    straight_liners: tuple[str, ...] = ()


def judge(splitter: Splitter, schema: ColumnSchema) -> Verdict | None:
    """Count a table's linear factors, or return None if it can't judge them."""
    if schema.output_shape[0] > _MOST_COLUMNS:
        return None
    if splitter.held_out_by.kind == "time":
        return _of_series(splitter, schema)
    rows = splitter.evidence
    first_of_unit = np.unique(splitter.units[rows], return_index=True)[1]
    part = dense_sample(Part(splitter.data, rows[np.sort(first_of_unit)]), _MOST_ROWS)
    repeats_answer = straight_liners(read_ratings(part, schema), generator(0, "straight-liners"))
    values, inputs = read_numbers(Part(part.data, part.rows[~repeats_answer]), schema)
    if not _is_countable(values):
        return None
    count = count_factors(values)
    if count.size and _is_faint(count):  # Noise gives one now and then, so held-out rows decide.
        return None
    is_straight = _is_straight(values, count)
    doubts = {
        "it found no factor": not count.size,
        "its factors have no clear end": not count.is_tested,
        "the table bends": not is_straight,
        "the rows come in groups": splitter.held_out_by.kind == "groups",
        "it can't read categories": any(len(column.shares) > 2 for column in schema.described),
    }
    why = next((doubt for doubt, holds in doubts.items() if holds), "")
    left_out = tuple(map(str, part.data.ids[part.rows[repeats_answer]]))
    return Verdict(count, values, inputs, is_straight, why, straight_liners=left_out)


def _of_series(splitter: Splitter, schema: ColumnSchema) -> Verdict | None:
    """Count on the shortest steps that show a factor. A trend that columns share is one too."""
    steps = np.diff(splitter.units[splitter.rows])
    is_in_order = (steps >= 0).all() or (steps <= 0).all()
    rows = splitter.rows[np.argsort(splitter.units[splitter.rows], kind="stable")]
    rows = splitter.rows if is_in_order else rows
    most = len(dense_sample(Part(splitter.data, rows), _MOST_ROWS).rows)
    values = read_numbers(Part(splitter.data, rows[:most]), schema, as_written=True).values
    if len(values) < series.STRETCHES:
        return None
    if not is_in_order:  # Only the order of the stretches is known.
        values = series.stretch_means(values, len(np.unique(splitter.units[rows[:most]])))
    tried = []
    for changes in filter(_is_countable, series.changes(values)):
        tried.append((count_factors(changes, is_series=True), changes))
        if tried[-1][0].size:
            break
    if not tried:
        return None
    count, changes = tried[-1] if tried[-1][0].size else tried[0]
    is_straight = _is_straight(changes, count)
    trending = series.trending(values)
    if trending >= _FEWEST_COLUMNS:
        high = max(count.high, count.size + 1)
        low = max(count.low, 1) if is_straight else 1
        count = count._replace(size=max(count.size, 1), low=low, high=high)
    # If most columns trend, every held-out stretch is out of range, and can judge no network.
    is_enough = trending >= max(_FEWEST_COLUMNS, _MOSTLY * len(schema.described))
    why = "" if is_enough else "the rows are a series"
    return Verdict(count, changes, None, is_straight, why, trending)


def _is_faint(count: Count) -> bool:
    strongest = np.linalg.eigvalsh(count.fitted.model.covariance)[-1]
    return bool(strongest - 1 - np.log(strongest) < 2 * _LEAST_GAIN)


def _is_countable(values: np.ndarray) -> bool:
    return len(values) >= _FEWEST_ROWS and values.shape[1] >= _FEWEST_COLUMNS


def _is_straight(values: np.ndarray, count: Count) -> bool:
    if not count.is_tested:
        return False
    return not measure_bends(values, count.fitted.model, generator(0, "twin")).are_large
