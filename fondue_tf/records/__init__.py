"""Frozen settings, presets and results, and their JSON form."""

from fondue_tf.records.configs import EstimatorConfig, ModelConfig, TrainConfig
from fondue_tf.records.results import (
    DimensionResult,
    Evaluation,
    OutputResult,
    PrepareResult,
    SweepResult,
    TrainResult,
)
from fondue_tf.records.searches import Check, Fit, SearchResult, Trial

__all__ = [
    "Check",
    "DimensionResult",
    "EstimatorConfig",
    "Evaluation",
    "Fit",
    "ModelConfig",
    "OutputResult",
    "PrepareResult",
    "SearchResult",
    "SweepResult",
    "TrainConfig",
    "TrainResult",
    "Trial",
]
