"""Gathering what is decided about a source before any training. This needs no Keras."""

from collections.abc import Iterator
from typing import Any

from fondue_tf.data.column_spec import ColumnSpec
from fondue_tf.data.dataset import Dataset
from fondue_tf.data.names import flag
from fondue_tf.datasets.splitting import Splitter
from fondue_tf.preprocessing import Schema
from fondue_tf.records.inspection import InspectedColumn, Inspection

_BY_VALUES = {
    "real": "It holds many distinct numbers.",
    "ordered": "It holds few distinct numbers, like a rating.",
    "category": "It holds categories.",
    "count": "It holds whole counts, as the other genes do.",
}


def inspect(
    data: Dataset, seed: int = 0, groups: Any = None, time: str | None = None
) -> Inspection:
    """Return what a search with these options would decide."""
    from fondue_tf.datasets.column_schemas import fit_columns
    from fondue_tf.preprocessing.count_schema import CountSchema

    splitter = Splitter.of(data, seed, groups, time)
    training = splitter.split()[0]
    schema: Schema
    if data.is_image:
        schema = Schema()
    elif data.is_counts:
        schema = CountSchema.fit(training.once())
    else:
        schema = fit_columns(training)
    return inspection_of(splitter, schema)


def inspection_of(splitter: Splitter, schema: Schema) -> Inspection:
    """Return what was decided for a model with this schema."""
    data = splitter.data
    columns = tuple(columns_of(schema))
    # A table's preprocessing is described per column, so only images need it in the summary.
    description = f"{data.describe()}; {schema.describe()}" if schema.is_image else data.describe()
    by = splitter.held_out_by
    has_test = data.test is not None
    return Inspection(
        description, len(data), by, schema.rules, columns, has_test, schema.skip_rules
    )


def columns_of(schema: Schema) -> Iterator[InspectedColumn]:
    """Describe each column of the table that a schema was fitted on."""
    if schema.spec is None:
        return
    own_names = dict(zip(schema.names, schema.spec.inputs, strict=True))
    modelled = zip(schema.modelled.names, schema.kinds, strict=False)
    kinds = {own_names.get(name): kind for name, kind in modelled}
    rules = {own_names.get(row["name"]): row["rule"] for row in schema.rules}
    groups = schema.derived.one_hots if schema.derived else ()
    one_hots = {own_names[name]: rule.name for rule in groups for name in rule.sources}
    for column in schema.spec.columns:
        undo = flag("include", column.name)
        if column.role == "derived":
            reason = f"Other columns fix it: {rules[column.name]}."
            yield InspectedColumn(column.name, "derived", column.kind or "real", reason, undo)
        elif column.name in one_hots:
            reason = f"It is one level of the category {one_hots[column.name]!r}, written one-hot."
            yield InspectedColumn(column.name, "input", "category", reason, undo)
        elif column.role in ("input", "covariate"):
            yield _used(column, kinds.get(column.name) or column.kind or "real", bool(kinds))
        else:
            yield InspectedColumn(column.name, column.role, None, column.reason, column.undo)


def _used(column: ColumnSpec, kind: str, is_classified: bool) -> InspectedColumn:
    """Describe a column that is read. Only a model that learns its noise classifies numbers."""
    is_sorted = column.role == "input" and (is_classified or kind == "category")
    said = [column.reason or (_BY_VALUES[kind] if is_sorted else "It holds numbers.")]
    undo = column.undo
    if column.role == "covariate":
        said.insert(0, "--covariates names it.")
    elif not (undo or column.is_kind_given):
        undo = flag("kinds", f"{column.name}:real") if kind == "ordered" else None
        undo = undo or (None if column.is_included else flag("exclude", column.name))
    if column.found_codes and not column.in_words:
        codes = ", ".join(f"{code:.15g}" for code in column.found_codes)
        said.append(f"These mark a missing value in it: {codes}.")
        undo = flag("include", column.name)
    return InspectedColumn(column.name, column.role, kind, " ".join(said), undo)
