"""The order of batches, fitting, and the `train` command."""

from fondue_tf.training.run import train

__all__ = ["train"]
