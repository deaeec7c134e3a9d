"""What a report shows of a model, as small arrays that can be drawn without it."""

import math

import numpy as np

from fondue_tf.datasets.dataset import Part
from fondue_tf.models import VAE, inference

_SHOWN = 8  # images, and latents traversed
_STOPS = np.linspace(-2, 2, 7, dtype=np.float32)  # standard deviations of the prior
_LARGEST_SIDE = 128
_TABLE_ROWS = 2_000


def examples(model: VAE, held_out: Part) -> dict[str, np.ndarray]:
    """For images, `originals`, `reconstructions` and `traversals`, in uint8. For a table,
    `columns` and `column_error`: the root-mean-square error, over that of guessing the mean."""
    is_image = model.preprocessing.is_image
    count = min(len(held_out.rows), _SHOWN if is_image else _TABLE_ROWS)
    # Spread over the data, since a folder's first images are all of one class.
    places = np.linspace(0, len(held_out.rows) - 1, count).astype(int)
    part = Part(held_out.data, held_out.rows[places])
    if not is_image:
        inputs = inference.inputs(model, part)
        batches = inference.batches(model, part)
        redrawn = np.concatenate([inference.redraw(model, batch) for _, batch in batches])
        misses = np.mean(np.square(redrawn - inputs, dtype=np.float64), axis=0)
        spread = inputs.var(axis=0, dtype=np.float64)
        error = np.sqrt(np.divide(misses, spread, out=np.zeros_like(misses), where=spread > 1e-12))
        return {"columns": np.array(_column_names(model)), "column_error": error}
    means = model.encode(part)
    shown = model.preprocessing.shown
    inputs, redrawn = shown(part.read()), shown(model.decode(means))
    liveliest = np.argsort(-means.std(axis=0), kind="stable")[:_SHOWN]
    walks = np.tile(means[0], (len(liveliest), len(_STOPS), 1))
    walks[np.arange(len(liveliest)), :, liveliest] = _STOPS
    walked = _thumbnails(shown(model.decode(walks.reshape(-1, model.latent_dim))))
    return {
        "originals": _thumbnails(inputs),
        "reconstructions": _thumbnails(redrawn),
        "traversals": walked.reshape(*walks.shape[:2], *walked.shape[1:]),
        "traversed": liveliest,
    }


def _thumbnails(images: np.ndarray) -> np.ndarray:
    step = math.ceil(max(images.shape[1:3]) / _LARGEST_SIDE)
    shown = images[:, ::step, ::step, : 3 if images.shape[3] == 3 else 1]
    return np.rint(255 * np.clip(np.nan_to_num(shown), 0, 1)).astype(np.uint8)


def _column_names(model: VAE) -> list[str]:
    names, levels = model.preprocessing.modelled.names, model.preprocessing.modelled.categories
    return [f"{n} = {level}" if level else n for n in names for level in levels.get(n) or ("",)]
