"""Frozen settings, presets and results, and their JSON form."""

from fondue_tf.records.results import (
    DimensionResult,
    PrepareResult,
    SearchResult,
    TrainResult,
    Trial,
)
from fondue_tf.records.settings import EstimatorConfig, ModelConfig, TrainConfig

__all__ = [
    "DimensionResult",
    "EstimatorConfig",
    "ModelConfig",
    "PrepareResult",
    "SearchResult",
    "TrainConfig",
    "TrainResult",
    "Trial",
]
