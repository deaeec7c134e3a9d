"""Runs a model on any source of data, a batch at a time, so that memory stays bounded."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from keras import ops

from fondue_tf.backend import Tensor
from fondue_tf.data.blocks import chunks
from fondue_tf.data.dataset import Part, check_datum_shape
from fondue_tf.datasets import load_for
from fondue_tf.errors import DataError, RunError
from fondue_tf.preprocessing import Batch
from fondue_tf.preprocessing.conditional import ConditionalSchema
from fondue_tf.preprocessing.count_schema import CountSchema
from fondue_tf.records.calibration import Scaling
from fondue_tf.records.seeds import generator

if TYPE_CHECKING:
    from fondue_tf.models.vae import VAE

_BATCH_VALUES = 2**20
_REFILLS = 3
_NARROWEST = 256  # A table's hidden layers are wider than its rows.


def spans(count: int, width: int) -> Iterator[slice]:
    """Split rows of `width` values into batches, large enough that compiling wouldn't pay."""
    return chunks(count, max(width, _NARROWEST), _BATCH_VALUES)


def rows(model: "VAE", data: Any, allow_shift: bool = True) -> Part:
    """Return a `Part` as it is, or every row of a source, laid out like the training data.

    Without `allow_shift`, a source that can't be like the training data is refused.
    """
    part = data
    if not isinstance(data, Part):
        part = load_for(model.preprocessing, data, allow_shift=allow_shift).whole()
    if not model.preprocessing.derived:
        check_datum_shape(part.data.input_shape, model.preprocessing.input_shape)
    return part


def batches(
    model: "VAE", data: Any, width: int = 0, guessing: bool = False
) -> Iterator[tuple[slice, Batch]]:
    """Yield each batch's slice of the rows, and its tensors.

    `width` is the number of values that the caller needs for each row, and may shrink the batches.
    A missing covariate is read as the average, or with `guessing` as the likeliest value for its
    row.
    """
    part = rows(model, data)
    width = max(width, math.prod(part.data.input_shape), model.covariance.values_per_datum)
    for span in spans(len(part.rows), width):
        some = Part(part.data, part.rows[span])
        batch = model.as_batch(model.preprocessing.batch(some).map(ops.convert_to_tensor))
        if part.data.absent and model.likelihood.schema is CountSchema:
            batch = _with_absent_genes(model, batch, part.data.absent)
        if guessing and model.preprocessing.covariate_width:
            batch = _with_likeliest_covariates(model, batch, some)
        yield span, batch


def _with_absent_genes(model: "VAE", batch: Batch, absent: tuple[int, ...]) -> Batch:
    """Fill in the genes that the data lacks with the counts expected from its other genes."""
    counts, is_absent = np.array(batch.inputs), np.isin(np.arange(*model.datum_shape), absent)
    for _ in range(_REFILLS):
        means = redraw(model, batch)[:, is_absent]
        # The encoder reads log(1 + count), whose mean is below log(1 + mean count). This corrects
        # for that, to second order.
        counts[:, is_absent] = np.expm1(np.log1p(means) - means / (2 * (1 + means) ** 2))
        batch = batch._replace(inputs=ops.convert_to_tensor(counts))
    return batch


def _with_likeliest_covariates(model: "VAE", batch: Batch, part: Part) -> Batch:
    """Try each value of a missing covariate, and keep the one that gives its row the least loss."""
    assert isinstance(model.preprocessing, ConditionalSchema)
    schema = model.preprocessing.covariates
    assert schema is not None
    given = part.data.covariates
    values = np.full((len(part.rows), len(schema.names)), np.nan)
    values = np.array(given.inputs[part.rows]) if given else values
    for place in np.flatnonzero(np.isnan(values).any(axis=0)).tolist():
        at = np.flatnonzero(np.isnan(values[:, place]))
        some, tried = batch.map(lambda x, at=at: ops.take(x, at, axis=0)), values[at]  # type: ignore[misc]
        noise, losses = ops.zeros((len(at), model.covariance.noise_dim)), []
        for option in (options := schema.options(place)):
            tried[:, place] = option
            covariates = ops.convert_to_tensor(schema.apply(tried))
            terms = model.terms(some._replace(covariates=covariates), noise)
            losses.append(ops.convert_to_numpy(terms["reconstruction"] + terms["kl"]))
        values[at, place] = options[np.argmin(losses, axis=0)]
    return batch._replace(covariates=ops.convert_to_tensor(schema.apply(values)))


def inputs(model: "VAE", data: Any) -> np.ndarray:
    """Return some rows as the networks see them."""
    return np.concatenate([ops.convert_to_numpy(each.inputs) for _, each in batches(model, data)])


def draw_latents(model: "VAE", posterior: tuple, rng: np.random.Generator) -> Tensor:
    """Sample what `infer` gave, with noise from NumPy, which is the same on every device."""
    mean, parameters = posterior
    noise = rng.standard_normal((len(mean), model.covariance.noise_dim), np.float32)
    return mean + model.covariance.deviation(parameters, ops.convert_to_tensor(noise))


def scaling(model: "VAE") -> Scaling:
    """Return the scaling of a model's latents, or say how to get one."""
    if model.scaling is None:
        raise RunError(
            "This model was saved without scaled latents, by an earlier release or by Keras's own "
            "`fit`. Repeat its `fondue search` or `train` in a new --run_dir, or in Python call "
            "`evaluation.add_scaling(model, training_data)` and save it."
        )
    return model.scaling


def encode(
    model: "VAE", part: Part, sampled: bool = False, seed: int = 0, scaled: bool = False
) -> Iterator[np.ndarray]:
    """Give the mean of each row's posterior, or a sample from it."""
    rng = generator(seed, "encode")
    finish = scaling(model).apply if scaled else np.asarray
    for span, batch in batches(model, part):
        posterior = model.infer(batch)
        latents = draw_latents(model, posterior, rng) if sampled else posterior[0]
        yield part.blanked(finish(ops.convert_to_numpy(latents)), span)


def expected(model: "VAE", latents: Any, scaled: bool = False) -> np.ndarray:
    """Return the expected inputs for some latents, in the units that the networks see."""
    latents = np.asarray(latents, np.float32)
    if latents.ndim != 2 or latents.shape[1] != model.latent_dim or not len(latents):
        raise DataError(f"Latents must have shape (n, {model.latent_dim}); got {latents.shape}.")
    if scaled:
        latents = scaling(model).undo(latents).astype(np.float32)
    parts = spans(len(latents), math.prod(model.datum_shape))
    means = (model.likelihood.mean(model.generate(latents[part])) for part in parts)
    return np.concatenate([ops.convert_to_numpy(mean) for mean in means])


def redraw(model: "VAE", batch: Batch, latents: Tensor | None = None) -> np.ndarray:
    """Return the inputs that a model expects from some latents, by default the rows' means."""
    latents = model.infer(batch)[0] if latents is None else latents
    outputs = model.generate(latents, batch.covariates)
    return ops.convert_to_numpy(model.likelihood.redraw(batch, outputs))


def reconstruct(model: "VAE", part: Part) -> Iterator[np.ndarray]:
    """Give the decoding of each row's mean, in the data's own units."""
    for span, batch in batches(model, part):
        yield part.blanked(model.preprocessing.undo(redraw(model, batch)), span)


def draw(model: "VAE", outputs: Tensor, rng: np.random.Generator) -> np.ndarray:
    """Draw one valid row, in the data's own units, for each row of the decoder's outputs."""
    return model.preprocessing.undo_draws(model.likelihood.sample(outputs, rng), rng)
