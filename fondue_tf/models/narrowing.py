"""Makes a narrower model from some latents of a trained one."""

import numpy as np

from fondue_tf.models.conv import ConvDecoder
from fondue_tf.models.dense import DenseDecoder
from fondue_tf.models.diagonal import Diagonal
from fondue_tf.models.vae import VAE


def copy_latents(wide: VAE, narrow: VAE, kept: np.ndarray) -> bool:
    """Give `narrow` the weights of `wide`, with only the `kept` latents, in that order.

    Returns False, and changes nothing, unless each latent has weights of its own to copy.
    """
    if type(wide.covariance) is not Diagonal or type(wide.decoder) not in (
        ConvDecoder,
        DenseDecoder,
    ):
        return False
    heads = [*wide.mean_layer.weights, *wide.covariance.log_variance.weights]
    axes = {id(each): -1 for each in heads} | {id(wide.decoder.weights[0]): 0}
    values = [
        np.take(value, kept, axes[id(each)]) if id(each) in axes else value
        for each, value in zip(wide.weights, wide.get_weights(), strict=True)
    ]
    if [value.shape for value in values] != [tuple(each.shape) for each in narrow.weights]:
        return False
    narrow.set_weights(values)
    return True
