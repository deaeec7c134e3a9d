"""The order of batches, fitting, and the `train` command."""

from fondue_tf import backend

backend.load()  # before anything else imports Keras, so that it starts in silence

from fondue_tf.training.run import train

__all__ = ["train"]
