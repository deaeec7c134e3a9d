"""Makes filled cells agree with the derived columns of their rows."""

from typing import Any

import numpy as np

from fondue_tf.data.dataset import Part


def modelled(schema: Any, part: Part) -> tuple[np.ndarray, np.ndarray]:
    """Return a copy of the modelled columns' values, and on which side each is only a limit."""
    values, sides = np.array(part.read(), float), part.data.censored
    data = schema.table(values, np.zeros(values.shape, int) if sides is None else sides[part.rows])
    data = schema.derived.reduce(data) if schema.derived else data
    return data.inputs, data.censored


def allowed_levels(schema: Any, part: Part) -> dict[int, np.ndarray]:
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


def reconcile(schema: Any, values: np.ndarray, is_filled: np.ndarray) -> np.ndarray:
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
