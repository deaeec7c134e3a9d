"""Makes a narrower model from some latents of a trained one, or turns its latents."""

import numpy as np

from fondue_tf.models.networks import as_decoder, as_encoder
from fondue_tf.models.vae import VAE


def copy_latents(wide: VAE, narrow: VAE, kept: np.ndarray) -> bool:
    """Give `narrow` the weights of `wide`, with only the `kept` latents, in that order.

    Returns False, and changes nothing, unless each latent has weights of its own to copy.
    """
    axes, own = _latent_axes(wide), wide.covariance.latent_axes()
    if axes is None or own is None or type(narrow.covariance) is not type(wide.covariance):
        return False
    values = {id(each): each.numpy() for each in wide.weights}
    for variable, axis in [*axes, *own, (wide.gates, 0)]:
        rest = np.arange(wide.latent_dim, variable.shape[axis])  # those of the covariates
        values[id(variable)] = values[id(variable)].take(np.append(kept, rest), axis)
    if [value.shape for value in values.values()] != [tuple(w.shape) for w in narrow.weights]:
        return False
    narrow.set_weights(list(values.values()))
    return True


def rotate(model: VAE, rotation: np.ndarray) -> bool:
    """Replace a model's latents z by z · rotation, leaving its losses and samples as they were.

    Returns False, and changes nothing, if the model can't be turned.
    """
    axes, own = _latent_axes(model), getattr(model.covariance, "rotation", None)
    if axes is None or own is None:
        return False
    for variable, axis in [*axes, (own, 1)]:
        value = np.moveaxis(np.array(variable.numpy()), axis, -1)
        value[..., : model.latent_dim] = value[..., : model.latent_dim] @ rotation
        variable.assign(np.moveaxis(value, -1, axis))
    return True


def _latent_axes(model: VAE) -> list[tuple] | None:
    """List the weights that have an axis for the latents' means, each with that axis."""
    if (decoding := as_decoder(model.decoder).latent_axes()) is None:
        return None
    heads = [(weight, -1) for weight in model.mean_layer.weights]
    return [*as_encoder(model.encoder).latent_axes(), *heads, *decoding]
