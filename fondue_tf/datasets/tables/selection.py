"""Finding the columns that the options, or a trained model, name."""

import collections
import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from fondue_tf.data.options import ReadOptions
from fondue_tf.data.strings import normalize
from fondue_tf.datasets.tables.parsing import RawColumn
from fondue_tf.errors import ConfigError, DataError, listing, warn


class Selection(NamedTuple):
    """The part that each column plays.

    Attributes:
        included: The names of the inputs that are read as they are written, and never set aside.
        kinds: The kinds that the user gave, by the column's own name.
        levels: The categories that a trained model knows, by the column's own name.
    """

    inputs: list[RawColumn]
    covariates: list[RawColumn]
    id_column: RawColumn | None
    included: set[str]
    kinds: dict[str, str]
    levels: dict[str, tuple[str, ...]]


def select(columns: list[RawColumn], options: ReadOptions) -> Selection:
    """Give each column its part. Columns with the same name get distinct ones."""
    repeated = make_names_distinct(columns)
    id_column = None
    if options.id_column:
        id_column = find([options.id_column], columns, "--id_column names")[0]
    if options.trained:
        return _for_model(columns, options, id_column, repeated)
    if repeated:
        names = listing([f"{old!r} as {new!r}" for new, old in repeated.items()])
        warn(f"Some columns have the same name. Read the later ones under another: {names}.")
    covariates = find(options.covariates or (), columns, "--covariates names")
    excluded = find(options.exclude or (), columns, "--exclude names")
    excluded += find([options.label] if options.label else (), columns, "--label names")
    included = find(options.include or (), columns, "--include names")
    inputs = columns
    if options.columns:
        inputs = find([*options.columns, *(c.name for c in included)], columns, "--columns names")
    left_out = {c.name for c in (*excluded, *covariates, id_column) if c}
    if both := [c.name for c in included if c.name in left_out - {c.name for c in covariates}]:
        raise ConfigError(f"--include names {both[0]!r}, which another option leaves out.")
    pairs = (item.rpartition(":") for item in options.kinds or ())
    kinds = {find([name], columns, "--kinds names")[0].name: kind for name, _, kind in pairs}
    inputs = [column for column in inputs if column.name not in left_out]
    return Selection(inputs, covariates, id_column, {c.name for c in included}, kinds, {})


def _for_model(
    columns: list[RawColumn],
    options: ReadOptions,
    id_column: RawColumn | None,
    repeated: dict[str, str],
) -> Selection:
    """Find a model's own columns. `exclude` changes nothing, as the others are ignored anyway."""
    trained = options.trained
    assert trained is not None
    if trained.id_column and not id_column:
        with contextlib.suppress(DataError):
            id_column = find([trained.id_column], columns, "names the rows")[0]
    has = {normalize(column.name, as_name=True) for column in columns}
    absent = {name for name in trained.optional if normalize(name, as_name=True) not in has}
    names = (*(name for name in trained.columns if name not in absent), *trained.covariates)
    found = find(names, columns, "the model needs")
    if len(found) < len(names):
        raise DataError("One column stands for two of the model's. Name them as in training.")
    needed = {column.name for column in found}
    # A repeat that the model has too, under its distinct name, was there in training.
    if unclear := [old for new, old in repeated.items() if old in needed and new not in needed]:
        raise DataError(
            f"The table has more than one column {unclear[0]!r}, which the model needs. Rename or "
            "remove the others."
        )
    known = trained.categories or {}
    levels = {c.name: tuple(known[n]) for n, c in zip(names, found, strict=True) if known.get(n)}
    count = len(names) - len(trained.covariates)
    return Selection(found[:count], found[count:], id_column, set(), {}, levels)


def find(names: Sequence[str], columns: Sequence[RawColumn], wanted_by: str) -> list[RawColumn]:
    """Return the columns of some names. Case, spaces and underscores count only where they must."""
    exact = {column.name: column for column in columns}
    loose = collections.defaultdict(list)
    for column in columns if names else ():
        loose[normalize(column.name, as_name=True)].append(column)
    found = {}
    for name in names:
        matches = [exact[name]] if name in exact else loose[normalize(name, as_name=True)]
        if len(matches) != 1:
            raise DataError(
                f"The table has no {'one ' if matches else ''}column {name!r}, which {wanted_by}. "
                f"It has: {listing(list(map(repr, exact)), 30)}."
            )
        found[matches[0].name] = matches[0]
    return list(found.values())


def make_names_distinct(columns: list[RawColumn]) -> dict[str, str]:
    """Add its position to each repeated name. Return the old name for each new one."""
    seen, renamed = set[str](), {}
    # Named columns first: a header of 0, 1, 2 keeps its 0 beside an unnamed index.
    for position, column in sorted(enumerate(columns), key=lambda pair: not pair[1].named):
        old = column.name
        while column.name in seen:
            column.name += f".{position}"
        seen.add(column.name)
        if column.named and column.name != old:
            renamed[column.name] = old
    return renamed
