"""Reads the values that sampled rows must have."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fondue_tf.data.column_spec import ColumnSpec
from fondue_tf.data.grid import GridColumn, as_text
from fondue_tf.data.names import Names
from fondue_tf.data.privacy import RARE
from fondue_tf.errors import ConfigError, listing
from fondue_tf.preprocessing import Schema
from fondue_tf.preprocessing.conditional import ConditionalSchema

# The furthest that a given covariate may be from its mean, in standard deviations. The decoder has
# seen nothing beyond that.
_FARTHEST = 10.0


class Given(NamedTuple):
    """Values by the names of their columns. A category's is the position of its level.

    Attributes:
        cells: The values given for the table's own columns.
        told: The values given for its covariates. Here a category's is the level's name.
        covariates: All covariates as one row of decoder input, or None for their average.
    """

    cells: Mapping[str, float]
    told: Mapping[str, float | str]
    covariates: np.ndarray | None = None


def parse(schema: Schema, flags: Sequence[str]) -> dict[str, str]:
    """Split each `COLUMN:VALUE,COLUMN:VALUE`. A name or a value may hold commas and colons."""
    names = Names(_specs(schema))
    given = {}
    for text in flags:
        commas = [found.end() for found in re.finditer(",", text)]
        starts = [0, *(start for start in commas if _split(names, text[start:]))]
        for start, stop in zip(starts, [*starts[1:], len(text) + 1], strict=True):
            item = text[start : stop - 1]
            if ":" not in item:
                raise ConfigError(f"--given must be COLUMN:VALUE; got {item!r}.")
            name, value = _split(names, item) or item.split(":", 1)
            if name in given:
                raise ConfigError(f"--given names {name!r} twice. Give it one value.")
            given[name] = value
    return given


def read(schema: Schema, given: Mapping[str, Any] | None) -> Given:
    """Read each value as a cell of its column, or refuse it."""
    if not given:
        return Given({}, {})
    specs = _specs(schema)
    assert isinstance(schema, ConditionalSchema)
    values = {}
    for name, value in given.items():
        own = Names(specs).find(str(name), "`given` names")
        values[own] = _read_cell(specs[own], value)
    cells = {name: values.pop(name) for name in schema.names if name in values}
    if not (values and schema.covariates):
        return Given(cells, {})
    row = schema.covariates.apply(
        np.array([[values.get(n, np.nan) for n in schema.covariates.names]])
    )
    if np.abs(row).max() > _FARTHEST:
        raise ConfigError(
            f"A value given for {listing([*map(repr, values)])} is far outside the training range. "
            "Check its unit."
        )
    told = {
        name: specs[name].as_words(np.array([value]))[0] if specs[name].holds_words else value
        for name, value in values.items()
    }
    return Given(cells, told, row)


def _specs(schema: Schema) -> dict[str, ColumnSpec]:
    """Return the spec of each column and covariate, by the name that a sample gives it."""
    if not isinstance(schema, ConditionalSchema) or schema.spec is None:
        raise ConfigError(
            "`given` needs a model of a table whose noise is learned, as it is without "
            "--likelihood. Leave it out, or train such a model."
        )
    return dict(zip((*schema.names, *schema.spec.covariates), schema.spec.used, strict=True))


def _split(names: Names, item: str) -> tuple[str, str] | None:
    """Split `COLUMN:VALUE` after a known column's name, or return None if it starts with none."""
    for colon in re.finditer(":", item):
        if name := names.get(item[: colon.start()]):
            return name, item[colon.end() :]
    return None


def _read_cell(spec: ColumnSpec, value: Any) -> float:
    if isinstance(value, str | bool | np.bool_) or spec.holds_words:
        column = GridColumn(spec.name, as_text([str(value).strip()]))
    elif isinstance(value, int | float | np.number):
        column = GridColumn(spec.name, numbers=np.array([value], float))
    else:
        raise ConfigError(f"`given` needs one value for {spec.name!r}; got {value!r}.")
    named = [level for level in spec.levels if level != RARE]
    if spec.is_category:
        number = spec.read_category(column, frozenset()).numbers[0]
        is_read = number < len(spec.levels) and spec.levels[int(number)] != RARE
    else:
        parsed = spec.read_numbers(column, frozenset())
        number = parsed.numbers[0]
        doubts = (parsed.censored, parsed.is_ambiguous, parsed.is_other_unit)
        is_read = np.isfinite(number) and not any(np.any(each) for each in doubts)
    if not is_read:
        known = f"one of {listing([*map(repr, named)], 30)}"
        remedy = known if spec.holds_words else "a number, written as in the training data"
        raise ConfigError(f"The model knows no value {value!r} of {spec.name!r}. Give {remedy}.")
    return float(number)
