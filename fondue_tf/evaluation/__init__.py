"""Measurements of a trained model."""

from fondue_tf.evaluation.downstream import downstream_f1
from fondue_tf.evaluation.layers import LayerDimensions, layer_dimensions
from fondue_tf.evaluation.losses import score
from fondue_tf.evaluation.summary import evaluate

__all__ = ["LayerDimensions", "downstream_f1", "evaluate", "layer_dimensions", "score"]
