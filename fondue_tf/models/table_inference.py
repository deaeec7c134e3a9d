"""Redraws and samples the rows of a `TableVAE`, in the table's own units."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from keras import ops

from fondue_tf.datasets.preprocessing import Batch
from fondue_tf.datasets.preprocessing.schema import ColumnSchema, CountSchema
from fondue_tf.errors import check_integer
from fondue_tf.models import inference
from fondue_tf.records.calibration import Mixture
from fondue_tf.records.seeds import generator

Model = Any  # A `TableVAE`, which imports this module.

_SHARE_ROWS = 8_000
_SHARE_ROUNDS = 8


def reconstruct(model: Model, data: Any) -> Iterator[np.ndarray]:
    """Give the decoding of each row's mean."""
    for _, batch in inference.batches(model, data):
        yield model.preprocessing.undo(redraw(model, Batch.of(batch)))


def redraw(model: Model, batch: Batch, latents: Any = None) -> np.ndarray:
    """Return the inputs that any model expects from some latents, by default the rows' means."""
    latents = model.infer(batch.unwrap())[0] if latents is None else latents
    means = model.likelihood_layer.mean(model._outputs(latents, batch))
    if isinstance(model.preprocessing, CountSchema):
        means *= ops.sum(batch.inputs, axis=1, keepdims=True) / model.likelihood.typical_total
    return ops.convert_to_numpy(means)


def sample(model: Model, count: int, seed: int) -> Iterator[np.ndarray]:
    """Give rows drawn from the likelihood, at latents drawn from where the training rows lie."""
    rng, mixture = generator(seed, "prior"), model.calibration and model.calibration.latents
    offsets = np.float32((model.calibration and model.calibration.offsets) or 0)
    for span in inference.spans(check_integer("count", count), model.datum_shape[0]):
        size = (span.stop - span.start, model.latent_dim)
        latents = mixture.sample(size[0], rng) if mixture else rng.standard_normal(size)
        yield draw(model, model._outputs(latents.astype(np.float32)) + offsets, rng)


def share_offsets(model: Model, mixture: Mixture) -> tuple[float, ...]:
    """Return what to add to the logits, so that each level has its own share of the samples."""
    schema = model.preprocessing
    if not isinstance(schema, ColumnSchema) or not schema.slots:
        return ()
    latents = mixture.sample(_SHARE_ROWS, generator(0, "shares")).astype(np.float32)
    outputs, is_level = model._outputs(latents), schema.centre > 0
    offsets = np.zeros(len(is_level), np.float32)
    for _ in range(_SHARE_ROUNDS):
        shares = ops.convert_to_numpy(model.likelihood.mean(outputs + offsets)).mean(axis=0)
        offsets[is_level] += np.log(schema.centre[is_level] / (shares[is_level] + 1e-9))
    return tuple(offsets.astype(float).round(4).tolist())


def draw(model: Model, outputs: Any, rng: np.random.Generator) -> np.ndarray:
    """Draw one valid row for each row of the decoder's outputs."""
    schema, drawn = model.preprocessing, model.likelihood.sample(outputs, rng)
    if not isinstance(schema, ColumnSchema):
        return drawn
    values = schema.undo(drawn)
    for place, column in enumerate(schema.described):
        if not column.shares:
            values[:, place] = column.valid(values[:, place])
        elif rare := list(column.pooled):
            rows, shares = np.isin(values[:, place], rare), np.array(column.shares)[rare]
            values[rows, place] = rng.choice(rare, rows.sum(), p=shares / shares.sum())
    return values
