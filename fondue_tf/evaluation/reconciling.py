"""Makes filled cells agree with the derived columns and the skipped questions of their rows."""

import numpy as np

from fondue_tf.data.dataset import Part
from fondue_tf.preprocessing.column_schema import ColumnSchema

_CONTRADICTION = 1e-30  # the weight of a level that a skipped question's answer rules out
_LIKELIER_THAN_NOT = 0.5


def modelled(schema: ColumnSchema, part: Part) -> tuple[np.ndarray, np.ndarray]:
    """Return a copy of the modelled columns' values, and the side (−1, 0, 1) of any limit."""
    values, sides = np.array(part.read(), float), part.data.censored
    data = schema.table(values, np.zeros(values.shape, int) if sides is None else sides[part.rows])
    data = schema.derived.reduce(data) if schema.derived else data
    assert data.censored is not None
    return data.inputs, data.censored


def level_weights(schema: ColumnSchema, part: Part) -> dict[int, np.ndarray]:
    """For each category that a rule reads, say how well each level suits the rest of each row."""
    weights = _allowed_levels(schema, part)
    known = part.read()
    for skip in schema.skipping:
        place = schema.plain_places.get(schema.names[skip.gate])
        if place in schema.slots:
            suits = skip.likelihood(known, np.arange(len(schema.slots[place])))
            # The floor leaves a self-contradicting row some level to choose.
            weights[place] = weights.get(place, 1) * np.maximum(suits, _CONTRADICTION)
    return weights


def with_numeric_gates(schema: ColumnSchema, values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Make each filled numeric gate agree with its row: with the questions skipped or answered."""
    values = values.copy()
    for skip in schema.skipping:
        if not skip.nearest:
            continue
        answers = values[:, skip.gate]
        is_free = np.isnan(known[:, skip.gate])
        is_answered = skip.is_answered(known)
        nearest = np.array(skip.nearest)
        rows = is_free & is_answered & skip.holds(answers)
        answers[rows] = nearest[np.abs(answers[rows, None] - nearest).argmin(axis=1)]
        if skip.explains > _LIKELIER_THAN_NOT:
            rows = is_free & ~is_answered
            answers[rows] = np.clip(answers[rows], skip.low, skip.high)
    return values


def _allowed_levels(schema: ColumnSchema, part: Part) -> dict[int, np.ndarray]:
    """For each category that a rule reads, mark the levels that contradict a row the least."""
    if not schema.derived:
        return {}
    known, values, allowed = part.read(), schema.reduce(part), {}
    ruled = {name for rule in schema.derived.rules for name in (rule.name, *rule.sources)}
    for place, shares in schema.named_shares.items():
        rows = np.flatnonzero(np.isnan(values[:, place]))
        if len(rows) and schema.modelled.names[place] in ruled:
            tried, misses = values[rows], np.zeros((len(values), len(shares)))
            for level in range(len(shares)):
                tried[:, place] = level
                rebuilt = schema.restore(tried)
                # A level for which the rule has no answer is a little worse than one that fits.
                misses[rows, level] = np.isnan(rebuilt).mean(axis=1)
                misses[rows, level] += (np.abs(rebuilt - known[rows]) > 1e-9).sum(axis=1)
            misses[:, shares == 0] = np.inf
            allowed[place] = misses == misses.min(axis=1, keepdims=True)
    return allowed


def reconcile(schema: ColumnSchema, values: np.ndarray, is_filled: np.ndarray) -> np.ndarray:
    """Solve each rule for its filled cells: an item from its total, or a total from its items."""
    if not schema.derived:
        return values
    described = dict(zip(schema.modelled.names, schema.described, strict=True))
    table = schema.table(values)

    def valid(name: str, numbers: np.ndarray) -> np.ndarray:
        return described[name].valid(numbers) if name in described else numbers

    schema.derived.solve(table, is_filled, valid)
    rebuilt = schema.restore(schema.reduce(table.whole()))
    # Shares were solved together, and the rest of their row stays as it was measured.
    shares = [name for rule in schema.derived.shares for name in (rule.name, *rule.sources)]
    is_rebuilt = is_filled & ~np.isnan(rebuilt) & ~np.isin(schema.names, shares)
    return np.where(is_rebuilt, rebuilt, values)
