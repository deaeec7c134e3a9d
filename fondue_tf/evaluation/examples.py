"""What a report shows of a model, as small arrays that can be drawn without it."""

import math
from collections.abc import Callable

import numpy as np

from fondue_tf.data.components import principal_components
from fondue_tf.data.dataset import Part
from fondue_tf.dimension import latent_statistics
from fondue_tf.evaluation.latents import represent
from fondue_tf.models import VAE, inference

STOPS = np.linspace(-2, 2, 9, dtype=np.float32)  # standard deviations of the prior

_SHOWN = 10  # images in a row
_MOST_TRAVERSED = 32
_SAMPLE_ROWS = 3
_LARGEST_SIDE = 96
_ROWS = 2_000  # The rows of a table that are scored, or the images encoded for the latent map.
_FITTED = 4_000  # The images on which the PCA baseline is fitted.
_SCORED = 500  # The images on which PSNR is measured.


def examples(
    model: VAE, held_out: Part, known: Part | None = None, major: int | None = None
) -> dict[str, np.ndarray]:
    """Return the arrays that `report.evidence.of_examples` draws. Images are uint8.

    Args:
        model: A trained model.
        held_out: Rows that it didn't train on.
        known: Its training rows. Without them, images get only their reconstructions.
        major: How many latents to traverse. By default those in use.
    """
    if not model.preprocessing.is_image:
        return _of_table(model, spread(held_out, _ROWS))
    part, shown = spread(held_out, _SHOWN), model.preprocessing.shown
    images = {"originals": shown(part.read()), "reconstructions": shown(model.reconstruct(part))}
    if known is None:
        return {name: _thumbnails(each) for name, each in images.items()}
    mapped, scored = spread(known, _ROWS), spread(held_out, _SCORED)
    mean, variance, _ = represent(model, mapped, 0)
    kl = latent_statistics.latent_kl(mean, np.maximum(variance, 1e-8))
    order = latent_statistics.ranking(kl)
    traversed = order[: min(major or latent_statistics.informative_dim(kl) or 1, _MOST_TRAVERSED)]
    images["traversals"] = shown(traversals(model, model.encode(part)[0], traversed))
    if model.covariance.has_prior:
        samples = shown(model.sample(_SAMPLE_ROWS * _SHOWN))
        images["samples"] = np.stack(np.split(samples, _SAMPLE_ROWS))
    places, is_filled = _map(mean[:, order[:2]])
    images["map"] = np.stack([shown(known.data.inputs[mapped.rows[row]]) for row in places])
    by_pca, originals = _pca(model, known), shown(scored.read())
    images["pca"] = by_pca(images["originals"])
    psnr = [_psnr(originals, x) for x in (shown(model.reconstruct(scored)), by_pca(originals))]
    found = {"traversed": traversed, "mapped": order[:2], "map_filled": is_filled, "psnr": psnr}
    return {k: np.array(v) for k, v in found.items()} | {
        k: _thumbnails(v) for k, v in images.items()
    }


def spread(part: Part, count: int) -> Part:
    """Return evenly spaced rows, since the first images of a folder are all of one class."""
    places = np.linspace(0, len(part.rows) - 1, min(count, len(part.rows))).astype(int)
    return Part(part.data, part.rows[places])


def traversals(model: VAE, start: np.ndarray, latents: np.ndarray) -> np.ndarray:
    """Decode one row's means with each of some latents moved in turn, as (latents, stops, …)."""
    walks = np.tile(start, (len(latents), len(STOPS), 1))
    walks[np.arange(len(latents)), :, latents] = STOPS
    images = model.decode(walks.reshape(-1, model.latent_dim))
    return images.reshape(*walks.shape[:2], *images.shape[1:])


def _pca(model: VAE, known: Part) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function that reconstructs images by PCA, with a component for each latent."""
    mean, axes, *_ = principal_components(
        known, model.preprocessing.shown, model.latent_dim, _FITTED
    )

    def redraw(images: np.ndarray) -> np.ndarray:
        centred = images.reshape(len(images), -1) - mean
        return (centred @ axes @ axes.T + mean).reshape(images.shape).clip(0, 1)

    return redraw


def _psnr(images: np.ndarray, redrawn: np.ndarray) -> float:
    return -10 * math.log10(max(np.mean(np.square(images - redrawn)), 1e-10))


def _map(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the point nearest to the middle of each cell of a grid, and whether it is inside."""
    low, high = np.quantile(points, [0.01, 0.99], axis=0)
    scaled = (points - low) / np.maximum(high - low, 1e-9) * (_SHOWN - 1)
    cells = np.indices((_SHOWN,) * points.shape[1]).T.reshape(-1, _SHOWN, points.shape[1])[::-1]
    distances = np.abs(cells[:, :, None] - scaled).max(axis=-1)
    return distances.argmin(axis=-1), distances.min(axis=-1) <= 0.5


def _thumbnails(images: np.ndarray) -> np.ndarray:
    step = math.ceil(max(images.shape[-3:-1]) / _LARGEST_SIDE)
    shown = images[..., ::step, ::step, : 3 if images.shape[-1] == 3 else 1]
    return np.rint(255 * np.nan_to_num(shown)).astype(np.uint8)


def _of_table(model: VAE, part: Part) -> dict[str, np.ndarray]:
    """Return each column's root-mean-square error, relative to that of predicting its mean."""
    inputs, batches = inference.inputs(model, part), inference.batches(model, part)
    redrawn = np.concatenate([inference.redraw(model, batch) for _, batch in batches])
    misses = np.mean(np.square(redrawn - inputs, dtype=np.float64), axis=0)
    variance = inputs.var(axis=0, dtype=np.float64)
    error = np.sqrt(np.divide(misses, variance, out=np.zeros_like(misses), where=variance > 1e-12))
    names, levels = model.preprocessing.modelled.names, model.preprocessing.modelled.categories
    shown = [f"{n} = {level}" if level else n for n in names for level in levels.get(n) or ("",)]
    return {"columns": np.array(shown), "column_error": error}
