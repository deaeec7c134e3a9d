"""Makes a narrower model from some latents of a trained one, or turns its latents."""

from typing import Any

import numpy as np

from fondue_tf.models.conv import ConvDecoder
from fondue_tf.models.dense import DenseDecoder
from fondue_tf.models.diagonal import Diagonal, RotatedDiagonal
from fondue_tf.models.table_vae import TableVAE
from fondue_tf.models.vae import VAE


def copy_latents(wide: VAE, narrow: VAE, kept: np.ndarray) -> bool:
    """Give `narrow` the weights of `wide`, with only the `kept` latents, in that order.

    Returns False, and changes nothing, unless each latent has weights of its own to copy.
    """
    covariance, size = wide.covariance, wide.latent_dim
    if type(covariance) not in (Diagonal, RotatedDiagonal):
        return False
    heads = [*wide.mean_layer.weights, *covariance.log_variance.weights]
    taken: dict[int, Any] = {id(each): (..., kept) for each in heads}
    if isinstance(wide, TableVAE):
        if not np.array_equal(covariance.rotation.numpy(), np.eye(size)):
            return False
        inputs = np.append(kept, np.arange(size, wide.decoder.linear.shape[0]))
        taken |= {id(each): inputs for each in (wide.decoder.kernel_1, wide.decoder.linear)}
        taken |= {id(wide.encoder.linear): (..., kept), id(covariance.rotation): np.ix_(kept, kept)}
    elif type(wide.decoder) in (ConvDecoder, DenseDecoder):
        taken[id(wide.decoder.weights[0])] = kept
    else:
        return False
    values = [
        np.asarray(value)[taken.get(id(each), ...)]
        for each, value in zip(wide.weights, wide.get_weights(), strict=True)
    ]
    if [value.shape for value in values] != [tuple(each.shape) for each in narrow.weights]:
        return False
    narrow.set_weights(values)
    return True


def rotate(model: TableVAE, rotation: np.ndarray) -> None:
    """Replace a model's latents z by z · rotation, leaving its losses and samples as they were."""
    size = model.latent_dim
    for variable in (model.encoder.linear, *model.mean_layer.weights, model.covariance.rotation):
        variable.assign((variable.numpy() @ rotation).astype("float32"))
    for variable in (model.decoder.kernel_1, model.decoder.linear):
        value = np.array(variable.numpy())
        value[:size] = rotation.T @ value[:size]
        variable.assign(value)
