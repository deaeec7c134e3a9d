"""From data in its own units to what a model sees, and back. A schema is saved inside its model."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from fondue_tf.data.blocks import blocks
from fondue_tf.data.dataset import Part
from fondue_tf.errors import ConfigError, DataError
from fondue_tf.preprocessing import legacy
from fondue_tf.preprocessing.base import Schema
from fondue_tf.preprocessing.batch import Batch
from fondue_tf.preprocessing.image_components import ImageComponents
from fondue_tf.preprocessing.images import ImageScaling
from fondue_tf.preprocessing.layout import TableLayout, one_hot
from fondue_tf.preprocessing.tables import TableScaling

__all__ = ["Batch", "Schema", "fit", "restore"]


def restore(config: Mapping[str, Any]) -> Schema:
    """The inverse of `Schema.to_config`."""
    # Imported here, since they load SciPy, which would slow `fondue dimension`.
    from fondue_tf.preprocessing.column_schema import ColumnSchema
    from fondue_tf.preprocessing.count_schema import CountSchema

    kinds: list[type[Schema]] = [
        ImageScaling,
        ImageComponents,
        TableScaling,
        ColumnSchema,
        CountSchema,
    ]
    schema = {each.kind: each for each in kinds}[config["kind"]].from_dict(config)
    if isinstance(schema, TableLayout) and schema.spec is None:
        return dataclasses.replace(schema, spec=legacy.spec_of(config, len(schema.names)))
    return schema


def fit(part: Part, unit_interval: bool = False, stretch: bool = False) -> Schema:
    """Fit the schema for a likelihood whose noise is fixed.

    Args:
        part: The training rows.
        unit_interval: Whether the model needs values in [0, 1], as a Bernoulli likelihood does.
        stretch: Whether images are brought to one contrast and polarity.
    """
    data = part.data
    if data.covariates:
        raise ConfigError(
            "`covariates` needs the likelihood columns, negative_binomial or poisson. Name one "
            "with `likelihood`, or use `exclude` for those columns."
        )
    if data.censored is not None:
        raise DataError(
            f"{data.name} has cells such as <0.61 that are only limits, and a fixed noise can't "
            "take those. Use --likelihood=columns, or replace each with a number beyond its limit."
        )
    if data.is_image:
        return ImageScaling.stretching(part) if stretch else ImageScaling.fit(part)
    if not unit_interval:
        return TableScaling.fit(part, standardise=data.scale != "none")
    parts = [data, data.test] if data.test else [data]
    values = (one_hot(block, data.levels) for each in parts for block in blocks(each.inputs))
    if data.scale == "standard" or any(((block < 0) | (block > 1)).any() for block in values):
        raise DataError(
            f"A Bernoulli likelihood needs values in [0, 1], and the columns of {data.name} "
            "go beyond. Use --likelihood=gaussian, or bring them into [0, 1] and leave out --scale."
        )
    return TableScaling.fit(part, standardise=False)
