"""Finding the columns that the options name."""

from collections.abc import Sequence
from typing import NamedTuple

from fondue_tf.data import vectors
from fondue_tf.data.grid import Grid, GridColumn
from fondue_tf.data.names import Names
from fondue_tf.data.options import ReadOptions
from fondue_tf.errors import ConfigError, listing, warn

_SHORTEST_LIST = 3  # In text, a list of two numbers may be the ends of a band.


class Selection(NamedTuple):
    """The role that the user's options give each column.

    Attributes:
        columns: All of the grid's, with a column for each element of its vectors.
        included: The names of the columns that are read as they are written, and never set aside.
        kinds: The kinds that the user gave, by the column's own name.
    """

    columns: list[GridColumn]
    inputs: list[GridColumn]
    covariates: list[GridColumn]
    id_column: GridColumn | None
    label: GridColumn | None
    weights: GridColumn | None
    excluded: set[str]
    included: set[str]
    kinds: dict[str, str]


def select(grid: Grid, options: ReadOptions) -> Selection:
    """Assign each column the role that the options give it."""
    if grid.renamed:
        pairs = listing([f"{old!r} as {new!r}" for new, old in grid.renamed.items()])
        warn(f"Some columns have the same name. Read the later ones under another: {pairs}.")
    groups = {column.name: _with_elements(column) for column in grid.columns}
    columns = [column for group in groups.values() for column in group]
    groups |= {column.name: [column] for column in columns}
    names = Names(groups)

    def find(wanted: Sequence[str] | None, option: str) -> list[GridColumn]:
        found = (groups[own] for name in wanted or () for own in _expanded(name, names, option))
        return list({column.name: column for group in found for column in group}.values())

    id_column = find([options.id_column], "id_column")[0] if options.id_column else None
    covariates = find(options.covariates, "covariates")
    excluded = {column.name for column in find(options.exclude, "exclude")}
    label = find([options.label], "label")[0] if options.label else None
    weights = find([options.weights], "weights")[0] if options.weights else None
    included = [column.name for column in find(options.include, "include")]
    inputs = find([*options.columns, *included], "columns") if options.columns else columns
    left_out = excluded | {
        column.name for column in (id_column, label, weights) if column is not None
    }
    if both := [name for name in included if name in left_out]:
        raise ConfigError(f"--include names {both[0]!r}, which another option leaves out.")
    kinds: dict[str, str] = {}
    for name, _, kind in (item.rpartition(":") for item in options.kinds or ()):
        kinds |= {column.name: kind for column in find([name], "kinds")}
    left_out |= {column.name for column in covariates}
    inputs = [column for column in inputs if column.name not in left_out]
    return Selection(
        columns, inputs, covariates, id_column, label, weights, excluded, set(included), kinds
    )


def _expanded(name: str, names: Names, option: str) -> list[str]:
    """Return the columns that a name selects. A final * matches every name with that prefix."""
    if name.endswith("*") and not names.get(name) and (found := names.beginning(name[:-1])):
        return found
    return [names.find(name, f"--{option} names")]


def _with_elements(column: GridColumn) -> list[GridColumn]:
    """Return a column for each element if a column holds vectors, and otherwise the column."""
    found = vectors.vectors_in(column) if vectors.may_hold_vectors(column) else None
    if found is None or (column.vectors is None and found.shape[1] < _SHORTEST_LIST):
        return [column]
    return vectors.elements(column, found)
