"""Fits a new model's schema on its training rows."""

import dataclasses

from fondue_tf import preprocessing
from fondue_tf.data.dataset import Part
from fondue_tf.datasets.column_schemas import fit_columns
from fondue_tf.detection.panels import find_panel
from fondue_tf.errors import ConfigError, check_choice
from fondue_tf.models import registry
from fondue_tf.models.likelihoods.fixed import Gaussian
from fondue_tf.preprocessing import Schema
from fondue_tf.preprocessing.column_schema import ColumnSchema
from fondue_tf.records.results import HeldOutBy
from fondue_tf.records.settings import ModelSettings


def fit_schema(settings: ModelSettings, part: Part, by: HeldOutBy | None = None) -> Schema:
    """Fit the schema that the settings' likelihood needs. `by` is what is held out together."""
    check_choice("likelihood", settings.likelihood, ("auto", *registry.LIKELIHOODS))
    if settings.noise_scale and settings.likelihood not in ("auto", "gaussian"):
        raise ConfigError(
            f"`noise_scale` is for `likelihood=gaussian`, not {settings.likelihood}. Drop one."
        )
    kind = registry.LIKELIHOODS.get(settings.likelihood, Gaussian)
    if kind.schema is ColumnSchema:
        schema = fit_columns(part, settings.derive)
        return dataclasses.replace(schema, panel=find_panel(part.data, by) if by else None)
    part = part.once()  # Weights repeat rows, and the repeats must not make a row look common.
    if kind.schema:
        return kind.schema.fit(part)
    return preprocessing.fit(part, kind.unit_interval, settings.stretch)
