"""Architectures, covariances and likelihoods by name."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from fondue_tf.datasets.preprocessing.schema import ColumnSchema, CountSchema
from fondue_tf.errors import ConfigError, check_choice
from fondue_tf.models.column_likelihood import Columns
from fondue_tf.models.conv import ConvDecoder, ConvEncoder
from fondue_tf.models.count_likelihoods import NegativeBinomial, Poisson
from fondue_tf.models.covariance import Covariance
from fondue_tf.models.dense import DenseDecoder, DenseEncoder
from fondue_tf.models.diagonal import Diagonal, RotatedDiagonal
from fondue_tf.models.full import Full
from fondue_tf.models.likelihood_layer import LikelihoodLayer
from fondue_tf.models.likelihoods import Bernoulli, Gaussian, Likelihood
from fondue_tf.models.networks import Decoder, Encoder
from fondue_tf.models.random_projection import RandomProjection
from fondue_tf.models.rp_diagonal import RandomProjectionPlusDiagonal
from fondue_tf.records.settings import custom

Shape: TypeAlias = tuple[int, ...]

_LARGEST_MLP_IMAGE = 32 * 32

# Each takes the input shape, the seeds of the encoder and the decoder, and a dense layer's width.
ARCHITECTURES: dict[str, Callable[..., tuple[Encoder, Decoder]]] = {
    "mlp": lambda shape, a, b, units=256: (
        DenseEncoder((units,) * 2, seed=a),
        DenseDecoder(shape, (units,) * 2, seed=b),
    ),
    # Table 4 starts the decoder with 256 units. Its authors' code, which we follow, has 1200.
    "fc": lambda shape, a, b, units=1200: (
        DenseEncoder((units,) * 2, seed=a),
        DenseDecoder(shape, (units,) * 3, "tanh", seed=b),
    ),
    "conv": lambda shape, a, b, units=256: (
        ConvEncoder(seed=a, units=units),
        ConvDecoder(_image(shape), seed=b, units=units),
    ),
    "conv_2x2": lambda shape, a, b, units=256: (
        ConvEncoder(2, seed=a, units=units),
        ConvDecoder(_image(shape), seed=b, units=units),
    ),
    # The RP paper gives three convolutions each way and the hidden units. The filters are ours.
    "rp_conv": lambda shape, a, b, units=500: (
        ConvEncoder(seed=a, filters=(32, 32, 64), units=units),
        ConvDecoder(_image(shape), seed=b, filters=(32, 32), units=units),
    ),
}
COVARIANCES: dict[str, type[Covariance]] = {
    "diagonal": Diagonal,
    "full": Full,
    "rp": RandomProjection,
    "rp_diagonal": RandomProjectionPlusDiagonal,
}
LIKELIHOODS: dict[str, type[Likelihood]] = {"bernoulli": Bernoulli, "gaussian": Gaussian}


class TableLikelihood(NamedTuple):
    """A likelihood that learns its noise, and the schema that prepares a table for it."""

    layer: Any
    schema: type[ColumnSchema | CountSchema]


TABLE_LIKELIHOODS = {
    "columns": TableLikelihood(Columns, ColumnSchema),
    "negative_binomial": TableLikelihood(NegativeBinomial, CountSchema),
    "poisson": TableLikelihood(Poisson, CountSchema),
}


def _image(shape: Shape) -> Shape:
    if len(shape) != 3:
        raise ConfigError(
            f"A convolutional network needs images, and the data is a table of {shape[0]} "
            "columns. Use --architecture=mlp, or reshape the rows into images."
        )
    return shape


def architecture_name(name: str, shape: Shape) -> str:
    """Resolve `auto`: `mlp` for tables and images up to 32×32, `conv` above."""
    check_choice("architecture", name, ("auto", *ARCHITECTURES))
    if name != "auto":
        return name
    return "conv" if len(shape) == 3 and shape[0] * shape[1] > _LARGEST_MLP_IMAGE else "mlp"


def get_covariance(covariance: str | Covariance) -> Covariance:
    """A covariance layer for one model. One that serves another already is copied, untrained."""
    if isinstance(covariance, Covariance):
        return covariance.from_config(covariance.get_config()) if covariance.built else covariance
    check_choice("covariance", covariance, COVARIANCES)
    return COVARIANCES[covariance]()


def get_likelihood(likelihood: str | Likelihood, shape: Shape) -> Likelihood:
    """A likelihood. `auto` is Bernoulli for images and Gaussian for tables."""
    if isinstance(likelihood, Likelihood | LikelihoodLayer):
        return likelihood
    check_choice("likelihood", likelihood, ("auto", *LIKELIHOODS, *TABLE_LIKELIHOODS))
    if likelihood in TABLE_LIKELIHOODS:
        raise ConfigError(
            f"The likelihood {likelihood} is fitted to the data. Pass "
            f"ModelConfig(likelihood={likelihood!r}) to train or find_latent_dim."
        )
    if len(shape) != 3 and likelihood in ("auto", "gaussian"):
        return Gaussian.for_columns(math.prod(shape))
    return LIKELIHOODS.get(likelihood, Bernoulli)()


def name_of(plug_in: Any) -> str:
    """The name under which a covariance or likelihood is registered."""
    names = {kind: name for name, kind in (COVARIANCES | LIKELIHOODS).items()}
    names |= {each.layer: name for name, each in TABLE_LIKELIHOODS.items()}
    names[RotatedDiagonal] = "diagonal"
    return names.get(type(plug_in)) or custom(plug_in)
