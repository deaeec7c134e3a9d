"""Algorithm 1 over a callable, and the searches built on it."""

from fondue_tf.search.find import find_latent_dim
from fondue_tf.search.probing import search_with

__all__ = ["find_latent_dim", "search_with"]
