"""Each schema's `batch`, as a graph. Tables are preprocessed in double precision, as in NumPy."""

import json
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fondue_tf.data.table_spec import TableSpec
from fondue_tf.errors import ConfigError
from fondue_tf.export import columns
from fondue_tf.export.graph import Graph, Value, join
from fondue_tf.preprocessing import Batch, ImageComponents, ImageScaling, Schema
from fondue_tf.preprocessing.base import Unscaled
from fondue_tf.preprocessing.column_schema import ColumnSchema
from fondue_tf.preprocessing.columns import WILD, Column, interval_means
from fondue_tf.preprocessing.conditional import ConditionalSchema
from fondue_tf.preprocessing.count_schema import CountSchema
from fondue_tf.preprocessing.derived.wholes import OneHot, Shares
from fondue_tf.preprocessing.layout import TableLayout, widths
from fondue_tf.preprocessing.tables import TableScaling


def batch(graph: Graph, schema: Schema) -> Batch:
    """Declare a schema's inputs, and return what the encoder reads of them."""
    if type(schema) not in _BATCHES:
        raise ConfigError(f"A model whose preprocessing is {schema.kind!r} can't be exported.")
    return _BATCHES[type(schema)](graph, schema).map(lambda value: value.astype("float32"))


def _with_covariates(graph: Graph, schema: ConditionalSchema, found: Batch) -> Batch:
    if schema.covariates is None:
        return found
    return found._replace(covariates=_scaled(graph, schema.covariates, schema.spec).inputs)


def _unscaled(graph: Graph, schema: Schema) -> Batch:
    if schema.is_image:  # as `VAE.as_batch` reads 8-bit pixels
        return Batch(graph.input("pixels", "float32", schema.output_shape) / 255)
    return Batch(graph.input("inputs", "float32", schema.output_shape))


def _counts(graph: Graph, schema: CountSchema) -> Batch:
    graph.notes["columns"] = json.dumps(schema.names)
    counts = graph.input("counts", "float32", schema.output_shape)
    return _with_covariates(graph, schema, Batch(counts))


def _unit(graph: Graph, schema: ImageScaling) -> Value:
    zero, one = (schema.high, schema.low) if schema.inverted else (schema.low, schema.high)
    return (graph.input("pixels", "float32", schema.shape) - zero) / (one - zero)


def _pixels(graph: Graph, schema: ImageScaling) -> Batch:
    return Batch(_unit(graph, schema).apply("Clip", 0, 1))


def _components(graph: Graph, schema: ImageComponents) -> Batch:
    return Batch((_unit(graph, schema).apply("Flatten") - schema.centre) @ schema.projection)


def _column(graph: Graph, layout: TableLayout, name: str, spec: TableSpec | None) -> Value:
    """Read one of a layout's columns. A bare array's has another name in the spec."""
    assert spec is not None
    own = name if layout.columns else spec.inputs[layout.names.index(name)]
    unknown = layout.unknown_code(name) if name in layout.categories else np.nan
    return columns.read(graph, spec, own, name, unknown)


def _spread(values: Value, levels: Sequence[Sequence[Any]]) -> Value:
    """One-hot encode the categorical columns, as `layout.one_hot` does."""
    if not any(levels):
        return values
    owners = np.repeat(np.arange(len(levels)), widths(levels))
    spread, codes = values.take(owners), np.arange(len(owners)) - np.searchsorted(owners, owners)
    flags = spread.equals(codes).astype(float) + spread * 0
    return spread.unless(
        values.graph.constant([bool(levels[n]) for n in owners.tolist()], bool), flags
    )


def _scaled(graph: Graph, schema: TableScaling, spec: TableSpec | None = None) -> Batch:
    names = schema.names
    values = join([_column(graph, schema, name, spec or schema.spec) for name in names])
    return Batch(
        (_spread(values, schema.levels).filled(schema.fill) - schema.centre) / schema.spread
    )


def _columns(graph: Graph, schema: ColumnSchema) -> Batch:
    reduced = dict[str, Value]()

    def read(name: str) -> Value:
        return reduced.get(name) or _column(graph, schema, name, schema.spec)

    needed = set(schema.modelled.names)
    for rule in schema.derived.rules if schema.derived else ():
        if isinstance(rule, OneHot) and rule.name in needed:
            reduced[rule.name] = _one_category(rule, join([*map(read, rule.sources)]))
        elif isinstance(rule, Shares):
            logs = _log_shares(rule, join([*map(read, rule.sources)]), read(rule.name))
            reduced |= {name: logs.take([n]) for n, name in enumerate(rule.sources)}
    values = join([read(name) for name in schema.modelled.names])
    mask, numbers = values.present(), schema.numbers
    if len(numbers):
        scores = _to_normal(values.take(numbers), [schema.described[n] for n in numbers])
        order = np.arange(len(schema.described))
        order[numbers] = len(order) + np.arange(len(numbers))
        values = join([values, scores]).take(order)
    inputs = _spread(values, [column.shares for column in schema.described])
    for place, slots in schema.slots.items():
        if pooled := schema.described[place].pooled:  # Rare levels share the first one's input.
            own, everything = schema.starts[place] + np.array(pooled), np.arange(len(schema.owners))
            total = inputs.take(own).sum() * (everything == slots[pooled[0]])
            inputs = inputs.unless(graph.constant(np.isin(everything, own), bool), total)
    centred = _fill(inputs - schema.centre, np.array(schema.loadings), np.array(schema.noise))
    return _with_covariates(graph, schema, Batch(centred + schema.centre, mask=mask))


def _one_category(rule: OneHot, table: Value) -> Value:
    flags = (table > np.mean(rule.values, axis=1)).astype(float)
    count, codes = flags.sum(), flags @ np.arange(len(rule.sources))[:, None]
    otherwise = table.sum() * 0 + (np.nan if rule.is_complete else len(rule.sources))
    return otherwise.unless(count > 0, np.nan).unless(count.equals(1), codes)


def _log_shares(rule: Shares, sources: Value, last: Value) -> Value:
    logs = join([sources, last.filled(sources.sum() * -1 + rule.total)])
    if rule.floor is not None:
        logs = logs.unless(logs < rule.floor, rule.floor).apply("Log")
    logs, weights = logs - rule.centres, np.array(rule.weights)[:, None]
    return logs - (logs.filled() @ weights) / (logs.present() @ weights + 1e-300)


def _to_normal(values: Value, maps: list[Column]) -> Value:
    """Apply each column's piecewise-linear map to normal scores, finding pieces by bisection."""
    pieces = [_pieces(column) for column in maps]
    size = 2 ** math.ceil(math.log2(max(each.shape[1] for each in pieces)))
    padded = [np.pad(each, ((0, 0), (0, size - each.shape[1])), "edge") for each in pieces]
    ends, origins, scores, slopes = np.hstack(padded)
    place = values.graph.constant(np.arange(len(maps)) * size, np.int64)
    ends = values.graph.constant(ends, float)
    while size := size // 2:
        place += (values > (place + (size - 1)).look_up(ends)).astype(np.int64) * size
    found = (values - place.look_up(origins)) * place.look_up(slopes) + place.look_up(scores)
    return found.unless((found.apply("Abs") < WILD).apply("Not"), np.nan)


def _pieces(column: Column) -> np.ndarray:
    """Return the end of each straight piece of a column's map, a point of it, and its slope.

    They are measured on the map itself, in which a tied value is a short, flat piece.
    """
    knots = np.array(column.knots)
    if column.transform == "standard":
        slope = (column.lower[1] - column.lower[0]) / (knots[1] - knots[0])
        return np.array([[np.inf], [knots[0]], [column.lower[0]], [slope]])
    tied = knots[np.not_equal(column.lower, column.upper)]
    reach = 1e-7 * np.abs(tied) + 1e-300
    is_close = np.diff(knots) < 2e-7 * np.abs(knots[1:])
    middles = (knots[:-1] / 2 + knots[1:] / 2)[is_close]
    ends = np.unique(np.concatenate([knots, middles, tied - reach, tied + reach]))
    outside = 1e-3 * (np.diff(knots)[[0, -1]] if len(knots) > 1 else np.abs(knots[[0, 0]]) + 1)
    edges = np.array([ends[0] - outside[0], *ends, ends[-1] + outside[1]])
    inside = edges[:-1] + np.outer([0.25, 0.75], np.diff(edges))
    first, last = np.where(np.isin(edges[1:], tied), edges[1:], inside)
    low, high = (interval_means(*column.to_normal(each)) for each in (first, last))
    slopes = np.divide(high - low, last - first, out=np.zeros(len(low)), where=high != low)
    return np.array([np.append(ends, np.inf), first, low, slopes])


def _fill(values: Value, loadings: np.ndarray, noise: np.ndarray) -> Value:
    """Fill gaps as `Factors.fill` does, by Gauss–Jordan elimination since ONNX has no solver."""
    if not (rank := loadings.shape[1]):
        return values.filled()
    weighted, identity = (loadings / noise[:, None]).T, np.eye(rank)
    precision = (values.present().along("Unsqueeze", [1]) * weighted) @ loadings + identity
    system = join([precision, (values.filled() @ weighted.T).along("Unsqueeze", [2])], axis=2)
    for step in range(rank):
        row = system.take([step])
        system -= (system.take([step], 2) - identity[:, [step]]) * (row / row.take([step], 2))
    return values.filled(system.take(rank, 2) @ loadings.T)


_BATCHES: dict[type[Schema], Callable[[Graph, Any], Batch]] = {
    Unscaled: _unscaled,
    ColumnSchema: _columns,
    ImageComponents: _components,
    CountSchema: _counts,
    ImageScaling: _pixels,
    TableScaling: _scaled,
}
