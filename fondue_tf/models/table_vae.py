"""The VAE of a table, which learns each column's noise and may be told covariates."""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
from keras import ops

from fondue_tf.backend import Tensor
from fondue_tf.datasets.preprocessing import Batch, Preprocessing, restore
from fondue_tf.datasets.preprocessing.schema import ColumnSchema, Schema
from fondue_tf.models import registry, table_inference
from fondue_tf.models.covariance import Covariance, Parameters
from fondue_tf.models.diagonal import Diagonal, RotatedDiagonal
from fondue_tf.models.networks import serializable
from fondue_tf.models.table_networks import TableDecoder, TableEncoder
from fondue_tf.models.vae import VAE
from fondue_tf.records.calibration import Calibration

_UNITS = 128
_SLOPE = 0.12  # the prior's deviation for the change in a count's logarithm, for each latent


@serializable
class TableVAE(VAE):
    """A `VAE` for the table that a schema describes. `train` and a search make one.

    Its networks are a factor analysis plus a bend, and a prior on the weights keeps the bend as
    small as the rows allow.

    Attributes:
        prior_weight: What the prior counts for beside one row's loss: 1 / the training rows.
        prior_strength: How many times stronger than usual the decoder's prior is.
    """

    preprocessing: Schema

    def __init__(
        self,
        schema: Schema,
        latent_dim: int,
        *,
        likelihood: str = "columns",
        covariance: Covariance | None = None,
        hidden_units: int | None = None,
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        (width,), units = schema.output_shape, hidden_units or _UNITS
        cells = len(schema.described) if isinstance(schema, ColumnSchema) else 0
        told = schema.covariates.output_shape[0] if schema.covariates else 0
        is_diagonal = covariance is None or type(covariance) is Diagonal
        super().__init__(
            width,
            latent_dim,
            covariance=RotatedDiagonal() if is_diagonal or not covariance else covariance,
            hidden_units=hidden_units,
            encoder=TableEncoder(width, cells, told, latent_dim, units, seed),
            decoder=TableDecoder(width, told, latent_dim, units, seed),
            likelihood=registry.TABLE_LIKELIHOODS[likelihood].layer(schema),
            seed=seed,
            **kwargs,
        )
        self.architecture, self.preprocessing = "mlp", schema

    def build(self, input_shape: Any = None) -> None:
        features = (None, self.encoder.bias_2.shape[0])
        self.mean_layer.build(features)
        self.covariance.build(features)
        self.prior_weight = self.add_weight((), "zeros", trainable=False, name="prior_weight")
        self.prior_strength = self.add_weight((), "ones", trainable=False, name="prior_strength")

    def adapt(self, preprocessing: Preprocessing) -> None:
        """Do nothing, since the networks were made for the schema."""

    def infer(self, inputs: Tensor, training: bool = False) -> tuple[Tensor, Parameters]:
        batch = self._as_batch(inputs)
        both = self.encoder.call(batch.inputs, batch.mask, batch.covariates)
        hidden, linear = both[:, : -self.latent_dim], both[:, -self.latent_dim :]
        return linear + self.mean_layer(hidden), self.covariance(hidden, batch.inputs)

    def compute_loss(self, *args: Any, **kwargs: Any) -> Tensor:
        return super().compute_loss(*args, **kwargs) + self.penalty(self.prior_strength)

    def penalty(self, strength: Tensor) -> Tensor:
        """Return one row's share of −log of the prior on the weights."""
        bend = self.decoder.penalty(self.decoder.kernel_3)
        total = self.encoder.penalty(self.mean_layer.kernel) + strength * bend
        if not isinstance(self.preprocessing, ColumnSchema):  # A rare gene can't fix its slopes.
            total += 0.5 * ops.sum(ops.square(self.decoder.linear[: self.latent_dim] / _SLOPE))
        return self.prior_weight * total

    def reconstruct(self, data: Any) -> np.ndarray:
        """Return each row as the model redraws it, at the row's own covariates and total."""
        return np.concatenate(list(self.reconstruct_batches(data)))

    def reconstruct_batches(self, data: Any) -> Iterator[np.ndarray]:
        return table_inference.reconstruct(self, data)

    def sample_batches(self, count: int, *, seed: int = 0) -> Iterator[np.ndarray]:
        return table_inference.sample(self, count, seed)

    def _outputs(
        self, latents: Tensor, batch: Batch | None = None, training: bool = False
    ) -> Tensor:
        return self.decoder.call(ops.convert_to_tensor(latents), batch and batch.covariates)

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "schema": self.preprocessing.to_config(),
            "latent_dim": self.latent_dim,
            "likelihood": registry.name_of(self.likelihood),
            "covariance": keras.saving.serialize_keras_object(self.covariance),
            "hidden_units": self.hidden_units,
            "beta": self.beta,
            "seed": self.seed,
            "calibration": self.calibration and self.calibration.to_dict(),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "TableVAE":
        config = dict(config)
        schema, calibration = restore(config.pop("schema")), config.pop("calibration")
        covariance = {**config.pop("covariance"), "build_config": None}
        model = cls(schema, covariance=keras.saving.deserialize_keras_object(covariance), **config)  # type: ignore[arg-type]
        model.calibration = calibration and Calibration.from_dict(calibration)
        return model

    def save_own_variables(self, store: Any) -> None:
        super().save_own_variables(store)
        for variable in (self.prior_weight, self.prior_strength):
            store[variable.name] = ops.convert_to_numpy(variable)

    def load_own_variables(self, store: Any) -> None:
        super().load_own_variables(store)
        for variable in (self.prior_weight, self.prior_strength):
            variable.assign(np.asarray(store[variable.name]))
