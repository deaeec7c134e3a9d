"""From a source to a `Dataset`, for training or for a trained model, and from that to its parts."""

from fondue_tf.data.dataset import Dataset
from fondue_tf.datasets.loading import load_data
from fondue_tf.datasets.new_data import load_for

__all__ = ["Dataset", "load_data", "load_for"]
