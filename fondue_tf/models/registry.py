"""Architectures, covariances and likelihoods by name."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import keras

from fondue_tf.errors import ConfigError, check_choice
from fondue_tf.models.conv import ConvDecoder, ConvEncoder
from fondue_tf.models.covariance import Covariance
from fondue_tf.models.dense import DenseDecoder, DenseEncoder
from fondue_tf.models.diagonal import Diagonal, RotatedDiagonal
from fondue_tf.models.factor_networks import UNITS, FactorDecoder, FactorEncoder
from fondue_tf.models.full import Full
from fondue_tf.models.likelihoods.base import Likelihood
from fondue_tf.models.likelihoods.columns import Columns
from fondue_tf.models.likelihoods.components import Components
from fondue_tf.models.likelihoods.counts import NegativeBinomial, Poisson
from fondue_tf.models.likelihoods.fixed import Bernoulli, Gaussian
from fondue_tf.models.networks import Decoder, Encoder
from fondue_tf.models.point_mass import PointMass
from fondue_tf.models.random_projection import RandomProjection
from fondue_tf.models.rp_diagonal import RandomProjectionPlusDiagonal
from fondue_tf.preprocessing import Schema
from fondue_tf.records.seeds import derive_seed
from fondue_tf.records.settings import custom

Shape: TypeAlias = tuple[int, ...]

_LARGEST_MLP_IMAGE = 32 * 32

# Each takes the input shape, the seeds of the encoder and the decoder, and a dense layer's width.
ARCHITECTURES: dict[str, Callable[..., tuple[Encoder, Decoder]]] = {
    "mlp": lambda shape, a, b, units=256: (
        DenseEncoder((units,) * 2, seed=a),
        DenseDecoder(shape, (units,) * 2, seed=b),
    ),
    # FONDUE's Table 4 starts the decoder with 256 units. Its authors' code, which we follow, has
    # 1200.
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
    "none": PointMass,
}
LIKELIHOODS: dict[str, Any] = {
    "bernoulli": Bernoulli,
    "gaussian": Gaussian,
    "columns": Columns,
    "components": Components,
    "negative_binomial": NegativeBinomial,
    "poisson": Poisson,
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
    """Return a covariance layer. One that is already built is copied, without its weights."""
    if isinstance(covariance, Covariance):
        return covariance.from_config(covariance.get_config()) if covariance.built else covariance
    check_choice("covariance", covariance, COVARIANCES)
    return COVARIANCES[covariance]()


def get_likelihood(likelihood: str | Likelihood, schema: Schema) -> Likelihood:
    """A likelihood for some data. `auto` is Bernoulli for images and Gaussian for tables."""
    if isinstance(likelihood, Likelihood):
        return likelihood
    check_choice("likelihood", likelihood, ("auto", *LIKELIHOODS))
    kind = LIKELIHOODS.get(likelihood, Bernoulli if schema.is_image else Gaussian)
    if kind is Gaussian and not schema.is_image:
        return Gaussian.for_columns(math.prod(schema.output_shape))
    if kind.schema and kind.schema is not type(schema):
        raise ConfigError(
            f"The likelihood {likelihood} is fitted to the data. Pass "
            f"ModelConfig(likelihood={likelihood!r}) to train or find_latent_dim."
        )
    return kind(schema) if kind.schema else kind()


def networks(name: str, model: Any) -> tuple[keras.Layer, keras.Layer]:
    """The encoder and decoder of an architecture, for a model that is being made."""
    schema, units, seed = model.preprocessing, model.hidden_units, model.seed
    if name == "mlp" and model.likelihood.schema:
        options = schema, model.latent_dim, units or UNITS, seed
        return FactorEncoder(*options), FactorDecoder(*options)
    if schema.kind == "components":
        raise ConfigError(
            f"`architecture={name}` reads pixels. Drop it, or `likelihood=components`."
        )
    if schema.covariate_width:
        raise ConfigError("`covariates` needs `architecture=mlp`. Use that, or `exclude` them.")
    seeds = derive_seed(seed, "encoder"), derive_seed(seed, "decoder")
    return ARCHITECTURES[name](model.datum_shape, *seeds, *[units] if units else [])


def name_of(plug_in: Any) -> str:
    """The name under which a covariance or likelihood is registered."""
    names = {kind: name for name, kind in (COVARIANCES | LIKELIHOODS).items()}
    return (names | {RotatedDiagonal: "diagonal"}).get(type(plug_in)) or custom(plug_in)
