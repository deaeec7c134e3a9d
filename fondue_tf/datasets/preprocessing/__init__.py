"""From data in its own units to what a model sees, and back. It is saved inside the model."""

from collections.abc import Mapping
from typing import Any

from fondue_tf.datasets.blocks import blocks
from fondue_tf.datasets.dataset import Part
from fondue_tf.datasets.preprocessing.base import Preprocessing
from fondue_tf.datasets.preprocessing.batch import Batch
from fondue_tf.datasets.preprocessing.images import ImageScaling
from fondue_tf.datasets.preprocessing.layout import one_hot
from fondue_tf.datasets.preprocessing.tables import TableScaling
from fondue_tf.errors import ConfigError, DataError

__all__ = ["Batch", "Preprocessing", "fit", "restore"]


def restore(config: Mapping[str, Any]) -> Preprocessing:
    """The inverse of `Preprocessing.to_config`."""
    # Only now, since these need SciPy, for which `fondue dimension` shouldn't wait.
    from fondue_tf.datasets.preprocessing.schema import ColumnSchema, CountSchema

    kinds: list[type[Preprocessing]] = [ImageScaling, TableScaling, ColumnSchema, CountSchema]
    return {each.kind: each for each in kinds}[config["kind"]].from_dict(config)


def fit(part: Part, unit_interval: bool = False) -> Preprocessing:
    """Fit the preprocessing that suits the data.

    Args:
        part: The training rows.
        unit_interval: Whether the model needs values in [0, 1], as a Bernoulli likelihood does.
    """
    data = part.data
    if data.covariates:
        raise ConfigError(
            "`covariates` needs the likelihood columns, negative_binomial or poisson. Name one "
            "with `likelihood`, or use `exclude` for those columns."
        )
    if data.is_image:
        return ImageScaling.fit(part)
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
