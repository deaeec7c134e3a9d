"""Gives the schema of a model of format 1, 2 or 3 the `TableSpec` that its reader implied."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Any

from fondue_tf.data.column_spec import ColumnSpec
from fondue_tf.data.number_format import NumberFormat
from fondue_tf.data.table_spec import TableSpec

# Format 3 mistook the .2 or .3 of a column's first value for a unit, like the 2 of m2.
_FALSE_UNIT = re.compile(r"(?<=\{\})[.,][23]$")
_FORM = re.compile(r"(?:0(?P<width>\d+))?,?\.(?P<digits>\d+)(?P<style>[eEfg])")
_UNKNOWN = "The release that made this model kept no reason."


def spec_of(config: Mapping[str, Any], width: int) -> TableSpec:
    """Return the spec for a table's schema that was saved without one.

    `width` is the number of columns, which is needed if the table was a bare array.
    """
    from fondue_tf.data.other_rows import TOTAL_LABEL

    inputs = tuple(config.get("columns") or map(str, range(width)))
    spellings = dict(config.get("spellings") or ())
    rules = config.get("derived") or {}
    ruled = dict(zip(rules.get("columns", ()), inputs, strict=False))
    derived = {ruled.get(name) for name in rules.get("order", ())}
    told = config.get("covariates") or {}
    columns = []
    for role, layout, names in (
        ("input", config, inputs),
        ("covariate", told, told.get("columns")),
    ):
        levels = dict(zip(names or (), layout.get("levels") or (), strict=False))
        for name in names or ():
            own = tuple(levels.get(name, ()))
            column = ColumnSpec.plain(name, own, "derived" if name in derived else role)
            has_totals = not own or any(re.match(TOTAL_LABEL, level) for level in own)
            label = "" if has_totals else TOTAL_LABEL
            written = _format_of(spellings.get(name))
            columns.append(dataclasses.replace(column, format=written, total_label=label))
    for name, value in config.get("constants") or ():
        columns.append(ColumnSpec(name, "constant", reason=_UNKNOWN, value=value))
    id_column = config.get("id_column")
    if id_column and id_column not in {column.name for column in columns}:
        columns.append(ColumnSpec(id_column, "id", reason=_UNKNOWN, total_label=TOTAL_LABEL))
    is_logged = any(not column.get("is_whole", True) for column in config.get("described", ()))
    return TableSpec(
        tuple(columns),
        inputs,
        tuple(told.get("columns") or ()),
        id_column,
        na_values=tuple(config.get("na_values") or ()),
        missing=config.get("missing"),
        is_series=bool(config.get("series")),
        layer=config.get("layer"),
        is_counts=False if is_logged and id_column == "barcode" else None,
    )


def _format_of(spelling: Sequence[str] | None) -> NumberFormat:
    """Convert an old spelling, of two words for 0 and 1 or of five parts, to a `NumberFormat`."""
    if not spelling:
        return NumberFormat(unit=None)
    if len(spelling) == 2:
        return NumberFormat(truths=tuple(spelling))
    from fondue_tf.data.numbers import scan

    *patterns, form, marks, trimmed = spelling
    positive, negative = (_FALSE_UNIT.sub("", pattern) for pattern in patterns)
    parts = _FORM.fullmatch(form)
    assert parts is not None
    # The fraction that was taken for a unit was not counted among the digits either.
    digits = max(int(parts["digits"]), int([positive, negative] != patterns))
    example = scan(positive.replace("{}", "1"))
    return NumberFormat(
        decimal=marks[0] if marks != "." else "",  # A lone point was also the default.
        thousands=marks[1:],
        positive=positive,
        negative=negative,
        unit=example.unit if example else None,
        digits=None if parts["style"] == "g" else digits,
        is_trimmed=bool(trimmed) or digits > int(parts["digits"]),
        exponent=parts["style"] if parts["style"] in "eE" else "",
        width=max(int(parts["width"] or 0) - digits - bool(digits), 0),
    )
