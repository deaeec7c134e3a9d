"""Datasets, their preprocessing, and one reader for each kind of source."""

from fondue_tf.data.dataset import Dataset
from fondue_tf.datasets.loading import load_data

__all__ = ["Dataset", "load_data"]
