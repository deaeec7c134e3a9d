"""Measurements of a trained model, and its uses on new data."""

from fondue_tf import backend

backend.load()  # Before anything else imports Keras, to suppress its start-up log.

from fondue_tf.evaluation.disentanglement import factor_scores
from fondue_tf.evaluation.downstream import downstream_f1
from fondue_tf.evaluation.imputation import impute
from fondue_tf.evaluation.layers import LayerDimensions, layer_dimensions
from fondue_tf.evaluation.losses import score
from fondue_tf.evaluation.outlier_scores import outliers
from fondue_tf.evaluation.scaling import add_scaling
from fondue_tf.evaluation.summary import evaluate

__all__ = [
    "LayerDimensions",
    "add_scaling",
    "downstream_f1",
    "evaluate",
    "factor_scores",
    "impute",
    "layer_dimensions",
    "outliers",
    "score",
]
