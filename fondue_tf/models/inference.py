"""Runs a model on any source of data, a batch at a time, so that memory stays bounded."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from keras import ops

from fondue_tf.backend import Tensor
from fondue_tf.datasets.blocks import chunks
from fondue_tf.datasets.dataset import Part, check_datum_shape
from fondue_tf.datasets.preprocessing import Batch
from fondue_tf.errors import ConfigError, DataError, check_integer
from fondue_tf.records.seeds import generator

Model = Any  # A `VAE`, which imports this module.

_BATCH_VALUES = 2**20
_NARROWEST = 256  # A table's hidden layers are wider than its rows.


def spans(count: int, width: int) -> Iterator[slice]:
    """Split rows of `width` values into batches so large that running eagerly beats compiling."""
    return chunks(count, max(width, _NARROWEST), _BATCH_VALUES)


def rows(model: Model, data: Any) -> Part:
    """Return a `Part` as it is, or every row of a source, laid out like the training data."""
    part = data if isinstance(data, Part) else model.preprocessing.load(data).whole()
    if not model.preprocessing.derived:
        check_datum_shape(part.data.input_shape, model.datum_shape)
    return part


def batches(model: Model, data: Any, width: int = 0) -> Iterator[tuple[slice, Batch]]:
    """Give the place of each batch, and its tensors. A row may need `width` values."""
    part = rows(model, data)
    width = max(width, math.prod(part.data.input_shape), model.covariance.values_per_datum)
    for span in spans(len(part.rows), width):
        batch = model.preprocessing.batch(Part(part.data, part.rows[span]))
        yield span, model.as_batch(batch.map(ops.convert_to_tensor))


def inputs(model: Model, data: Any) -> np.ndarray:
    """Return some rows as the networks see them."""
    return np.concatenate([ops.convert_to_numpy(each.inputs) for _, each in batches(model, data)])


def draw_latents(model: Model, posterior: tuple, rng: np.random.Generator) -> Tensor:
    """Sample what `infer` gave, with noise from NumPy, which is the same on every device."""
    mean, parameters = posterior
    noise = rng.standard_normal((len(mean), model.covariance.noise_dim), np.float32)
    return mean + model.covariance.deviation(parameters, ops.convert_to_tensor(noise))


def encode(model: Model, data: Any, sampled: bool = False, seed: int = 0) -> Iterator[np.ndarray]:
    """Give the mean of each row's posterior, or a sample from it."""
    rng = generator(seed, "encode")
    for _, batch in batches(model, data):
        posterior = model.infer(batch)
        yield ops.convert_to_numpy(draw_latents(model, posterior, rng) if sampled else posterior[0])


def expected(model: Model, latents: Any) -> np.ndarray:
    """Return the expected inputs for some latents, in the units that the networks see."""
    latents = np.asarray(latents, np.float32)
    if latents.ndim != 2 or latents.shape[1] != model.latent_dim or not len(latents):
        raise DataError(f"Latents must have shape (n, {model.latent_dim}); got {latents.shape}.")
    parts = spans(len(latents), math.prod(model.datum_shape))
    means = (model.likelihood.mean(model.generate(latents[part])) for part in parts)
    return np.concatenate([ops.convert_to_numpy(mean) for mean in means])


def redraw(model: Model, batch: Batch, latents: Tensor | None = None) -> np.ndarray:
    """Return the inputs that a model expects from some latents, by default the rows' means."""
    latents = model.infer(batch)[0] if latents is None else latents
    outputs = model.generate(latents, batch.covariates)
    return ops.convert_to_numpy(model.likelihood.redraw(batch, outputs))


def reconstruct(model: Model, data: Any) -> Iterator[np.ndarray]:
    """Give the decoding of each row's mean, in the data's own units."""
    return (model.preprocessing.undo(redraw(model, batch)) for _, batch in batches(model, data))


def draw(model: Model, outputs: Tensor, rng: np.random.Generator) -> np.ndarray:
    """Draw one valid row, in the data's own units, for each row of the decoder's outputs."""
    return model.preprocessing.undo_draws(model.likelihood.sample(outputs, rng), rng)


def sample(model: Model, count: int, seed: int = 0) -> Iterator[np.ndarray]:
    """Give rows drawn from the likelihood, at latents drawn from the prior."""
    if not model.covariance.has_prior:
        raise ConfigError("An Autoencoder has no prior to sample from. Train a VAE.")
    rng = generator(seed, "prior")
    offsets = np.float32((model.calibration and model.calibration.offsets) or 0)
    for span in spans(check_integer("count", count), math.prod(model.datum_shape)):
        latents = model.prior.sample(span.stop - span.start, rng)
        yield draw(model, model.generate(latents) + offsets, rng)
