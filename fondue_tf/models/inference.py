"""Runs a model on any source of data, a batch at a time, so that memory stays bounded."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from keras import ops

from fondue_tf.datasets import load_data
from fondue_tf.datasets.blocks import chunks
from fondue_tf.datasets.dataset import Part, check_datum_shape
from fondue_tf.datasets.preprocessing import Batch, Preprocessing
from fondue_tf.errors import DataError, check_integer
from fondue_tf.records.seeds import generator

Model = Any  # A `VAE`, which imports this module.

_BATCH_VALUES = 2**20
_NARROWEST = 256  # A table's hidden layers are wider than its rows.


def spans(count: int, width: int) -> Iterator[slice]:
    """Split rows of `width` values into batches so large that running eagerly beats compiling."""
    return chunks(count, max(width, _NARROWEST), _BATCH_VALUES)


def rows(model: Model, data: Any) -> Part:
    """Return a `Part` as it is, or every row of a source, laid out like the training data."""
    if not isinstance(data, Part):
        data = (model.preprocessing.load if model.preprocessing else load_data)(data).whole()
    check_datum_shape(data.data.input_shape, model.datum_shape)
    return data


def read(part: Part, preprocessing: Preprocessing | None) -> Batch:
    """Read and preprocess some rows."""
    if preprocessing:
        return preprocessing.batch(part)
    return Batch(np.asarray(part.data.inputs[part.rows]))


def batches(model: Model, data: Any, width: int = 0) -> Iterator[tuple[slice, Any]]:
    """Give the place of each batch, and what to call the model on. A row may need `width`."""
    part = rows(model, data)
    width = max(width, math.prod(model.datum_shape), model.covariance.values_per_datum)
    for span in spans(len(part.rows), width):
        batch = read(Part(part.data, part.rows[span]), model.preprocessing)
        yield span, model._as_batch(batch.map(ops.convert_to_tensor)).unwrap()


def encode(model: Model, data: Any, sampled: bool, seed: int) -> Iterator[np.ndarray]:
    """Give the mean of each row's posterior, or a sample from it."""
    rng = generator(seed, "encode")
    for _, batch in batches(model, data):
        latents, parameters = model.infer(batch)
        if sampled:
            latents += model.covariance.deviation(parameters, model.draw_noise(rng, len(latents)))
        yield ops.convert_to_numpy(latents)


def expected(model: Model, latents: Any) -> np.ndarray:
    """Return the expected inputs for some latents, in the units that the networks see."""
    latents = np.asarray(latents, np.float32)
    if latents.ndim != 2 or latents.shape[1] != model.latent_dim or not len(latents):
        raise DataError(f"Latents must have shape (n, {model.latent_dim}); got {latents.shape}.")
    parts = spans(len(latents), math.prod(model.datum_shape))
    means = (model.likelihood_layer.mean(model._outputs(latents[part])) for part in parts)
    return np.concatenate([ops.convert_to_numpy(mean) for mean in means])


def sample(model: Model, count: int, seed: int) -> Iterator[np.ndarray]:
    """Give the decodings of draws from the prior."""
    rng = generator(seed, "prior")
    for part in spans(check_integer("count", count), math.prod(model.datum_shape)):
        size = (part.stop - part.start, model.latent_dim)
        yield model.decode(rng.standard_normal(size, np.float32))
