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

_MOST_ROWS = 20_000  # the same limit as for training the network
_MOST_COLUMNS = 2_000  # The cost grows as the cube of the number of columns.
_FEWEST_COLUMNS = 2
_FEWEST_ROWS = 15
# If this share of a series' columns have a trend, the linear count is the answer.
_MOSTLY = 0.5
# The least that the strongest direction must gain, in nats for one row. The network's tolerance is
# never below the same amount.
_LEAST_GAIN = 0.02


@dataclass(frozen=True)
class Verdict:
    """What a linear model finds.

    Attributes:
        count: The number of linear factors.
        values: The rows from which the factors were counted.
        inputs: For each column of `values`, its index among the schema's inputs. It is None for a
            series, whose `values` are changes.
        is_straight: Whether the count was tested, and no bend was found. The table then needs at
            least this many latents.
        why_not_enough: Why the network is needed, in a few words, or "" if the linear model is
            enough.
        trending: The number of columns that have a steady trend.
        straight_liners: The rows of the data that were left out of the count because they give one
            answer to nearly every question.
    """

    count: Count
    values: np.ndarray
    inputs: np.ndarray | None
    is_straight: bool
    why_not_enough: str
    trending: int = 0
    straight_liners: tuple[int, ...] = ()


def judge(splitter: Splitter, schema: ColumnSchema) -> Verdict | None:
    """Return the linear model's verdict on a table, or None if the model can't judge it."""
    if schema.output_shape[0] > _MOST_COLUMNS:
        return None
    if splitter.held_out_by.kind == "time":
        return _of_series(splitter, schema)
    rows = splitter.evidence
    first_of_unit = np.unique(splitter.units[rows], return_index=True)[1]
    part = dense_sample(Part(splitter.data, rows[np.sort(first_of_unit)]), _MOST_ROWS)
    left_out = _straight_liners(splitter, part, schema)
    values, inputs = read_numbers(Part(part.data, np.setdiff1d(part.rows, left_out, True)), schema)
    if not _is_countable(values):
        return None
    count = count_factors(values)
    # Noise sometimes gives a factor this faint, so leave the decision to the network's held-out
    # rows.
    if count.size and _is_faint(count):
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
    return Verdict(count, values, inputs, is_straight, why, straight_liners=left_out)


def _straight_liners(splitter: Splitter, part: Part, schema: ColumnSchema) -> tuple[int, ...]:
    """Find them among some rows and their copies, since perfect ones are copies of each other."""
    rows = np.union1d(part.rows, splitter.drawn(part.rows).rows)
    answers = read_ratings(Part(part.data, rows), schema)
    return tuple(rows[straight_liners(answers, generator(0, "straight-liners"))].tolist())


def _of_series(splitter: Splitter, schema: ColumnSchema) -> Verdict | None:
    """Return the verdict on a series, from its changes over the shortest step that shows a factor.

    A trend that several columns share also counts as a factor.
    """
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
    # If most columns trend, every held-out stretch lies outside the range of the training rows, so
    # held-out losses can't judge a network.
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
