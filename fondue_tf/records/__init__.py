"""Frozen settings, presets and results, and their JSON form."""

from fondue_tf.records.results import (
    DimensionResult,
    Evaluation,
    OutputResult,
    PrepareResult,
    SearchResult,
    TrainResult,
    Trial,
)
from fondue_tf.records.settings import EstimatorConfig, ModelConfig, TrainConfig

__all__ = [
    "DimensionResult",
    "EstimatorConfig",
    "Evaluation",
    "ModelConfig",
    "OutputResult",
    "PrepareResult",
    "SearchResult",
    "TrainConfig",
    "TrainResult",
    "Trial",
]
