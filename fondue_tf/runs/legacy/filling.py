"""Fills and samples a table as the models of format 2 did, which had no links."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from keras import ops

from fondue_tf.backend import Tensor
from fondue_tf.data.blocks import chunks
from fondue_tf.models import VAE, inference
from fondue_tf.preprocessing import Batch
from fondue_tf.preprocessing.column_schema import ColumnSchema
from fondue_tf.records.calibration import Calibration
from fondue_tf.records.seeds import generator

_PAIRS = 8
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(21)


@dataclass(frozen=True)
class BlendCalibration(Calibration):
    """A calibration that fills by a blend of the decoder and one normal.

    Attributes:
        offsets: What `sample` adds to the decoder's outputs.
        input_factor: The lower triangle of the Cholesky factor of the inputs' covariance, by rows.
        linear_share: The weight of the linear guess when a missing number is filled.
    """

    offsets: tuple[float, ...] = ()
    input_factor: tuple[float, ...] = ()
    linear_share: float = 0.0

    def adjust_outputs(self, outputs: Tensor) -> Tensor:
        return outputs + np.array(self.offsets or 0, np.float32)

    def adjust_guess(self, guess: np.ndarray, model: VAE, batch: Batch, seed: int) -> np.ndarray:
        """Return each number's mean, made valid, and each category's likeliest level."""
        schema = model.preprocessing
        assert isinstance(schema, ColumnSchema)
        mean, parameters = model.infer(batch)
        half = generator(seed, "expected").standard_normal((_PAIRS, 1, model.covariance.noise_dim))
        noises = (ops.convert_to_tensor(x.repeat(len(mean), 0), "float32") for x in (*half, *-half))
        latents = (mean + model.covariance.deviation(parameters, noise) for noise in noises)
        redrawn = [inference.redraw(model, batch, each) for each in latents]
        centre, variance = np.mean(redrawn, axis=0), np.var(redrawn, axis=0)
        values, scales = schema.likeliest(centre), ops.convert_to_numpy(model.likelihood.scale)
        centre += self.linear_share * (self._linear(schema, batch) - centre)
        for place, scale in zip(schema.numbers, scales, strict=True):
            column, slot = schema.described[place], schema.starts[place]
            scores = centre[:, slot] + np.outer(_NODES, np.sqrt(variance[:, slot] + scale**2))
            values[:, place] = column.valid(_WEIGHTS @ column.from_normal(scores) / _WEIGHTS.sum())
        return values

    def _linear(self, schema: ColumnSchema, batch: Batch) -> np.ndarray:
        """Return the inputs with each missing one replaced by its mean, given its row."""
        values = np.asarray(batch.inputs) - schema.centre
        if self.input_factor:
            factor = np.zeros((len(schema.centre),) * 2)
            factor[np.tril_indices_from(factor)] = self.input_factor
            precision = np.linalg.inv(factor @ factor.T)
            is_missing = np.asarray(batch.mask)[:, schema.owners] == 0
            pulls = np.where(is_missing, 0, values) @ precision
            for rows, places in _by_count(is_missing):
                covariances = np.linalg.inv(precision[places[:, :, None], places[:, None]])
                values[rows, places] = -np.einsum("nij,nj->ni", covariances, pulls[rows, places])
        return values + schema.centre


def _by_count(is_missing: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield groups of rows with equally many gaps, as (rows, 1), and the positions of the gaps."""
    counts = is_missing.sum(axis=1)
    for count in np.unique(counts[counts > 0]).tolist():
        alike = np.flatnonzero(counts == count)
        for span in chunks(len(alike), count**2, 2**21):
            yield alike[span, None], is_missing[alike[span]].nonzero()[1].reshape(-1, count)
