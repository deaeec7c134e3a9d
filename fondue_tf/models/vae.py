"""The variational autoencoder."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from fondue_tf import backend
from fondue_tf.backend import Tensor
from fondue_tf.data.dataset import Part, check_datum_shape
from fondue_tf.errors import ConfigError, check_integer
from fondue_tf.models import inference, registry, sampling
from fondue_tf.models.covariance import Covariance, Parameters
from fondue_tf.models.diagonal import Diagonal, RotatedDiagonal
from fondue_tf.models.likelihoods.base import Likelihood
from fondue_tf.models.networks import as_decoder, as_encoder, seeded, serializable, set_precision
from fondue_tf.models.prior import Prior
from fondue_tf.models.reseeding import reseed, seeded_building
from fondue_tf.preprocessing import Batch, Schema, restore
from fondue_tf.preprocessing.base import Unscaled
from fondue_tf.records.calibration import Calibration, Scaling
from fondue_tf.records.seeds import derive_seed
from fondue_tf.records.settings import checked


@serializable
class VAE(keras.Model):
    """A β-VAE with a standard normal prior. It minimises FONDUE's equation 2, negated:

        −E log p(x | z) + β KL(q(z | x) ‖ N(0, I))

    It is an ordinary Keras model: `compile` it with an optimizer alone, and `fit` it on inputs
    alone. Calling it, `fit` and `posterior` take what the networks see, with uint8 pixels read as
    255ths. `encode`, `decode`, `reconstruct` and `sample` work in the data's own units, through
    the schema that `train` fitted, and return NumPy arrays.

    Args:
        input_shape: (columns,) for a table; (height, width) or (height, width, channels).
        latent_dim: The size of z.
        covariance: `diagonal`, `full`, `rp`, `rp_diagonal`, or a `Covariance`.
        architecture: `mlp`, `fc`, `conv`, `conv_2x2`, `rp_conv`, or `auto`.
        hidden_units: The width of the architecture's dense layers, in place of its own.
        encoder: Any layer from inputs to features, in place of the architecture's.
        decoder: Any layer from latents to one logit or mean for each input value.
        likelihood: `bernoulli`, `gaussian`, `auto`, or a `Likelihood`.
        beta: The weight of the KL.
        seed: Fixes the first weights and the sampling. In your own encoder and decoder it fixes
            the dropout too, and leaves alone the weights that were trained, loaded or seeded.
        precision: `float32`; or `mixed`, for bfloat16 in the networks. By default Keras's policy.
        preprocessing: A fitted schema. A likelihood that learns its noise is made for one.

    Attributes:
        prior: Where `sample` draws latents. A table's is fitted to those of its training rows.
        scaling: What `encode` does to latents that are `scaled`, or None if it was never fitted.
        gates: 1 for each latent that is on, and 0 for one that a search has turned off.
        prior_weight: The factor on the weights' prior, relative to one row's loss.
        prior_strength: A further factor on the prior of the decoder's weights.

    >>> model = VAE((8, 8), latent_dim=3)
    >>> model.encode(np.zeros((5, 8, 8))).shape, model.sample(2).shape
    ((5, 3), (2, 8, 8, 1))
    """

    def __init__(
        self,
        input_shape: int | Sequence[int],
        latent_dim: int,
        *,
        covariance: str | Covariance = "diagonal",
        architecture: str = "auto",
        hidden_units: int | None = None,
        encoder: keras.Layer | None = None,
        decoder: keras.Layer | None = None,
        likelihood: str | Likelihood = "auto",
        beta: float = 1.0,
        seed: int = 0,
        precision: str | None = None,
        preprocessing: Schema | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"name": "vae", "dtype": "float32", **kwargs})
        self.datum_shape = shape = _datum_shape(input_shape)
        self.latent_dim, self.seed = checked("latent_dim", latent_dim), checked("seed", seed)
        self.hidden_units = None if hidden_units is None else checked("hidden_units", hidden_units)
        self.preprocessing, self.prior = preprocessing or Unscaled(shape), Prior(self.latent_dim)
        self.calibration: Calibration | None = None
        self.scaling: Scaling | None = None
        # What may change between steps is a variable, since a Python number is compiled in.
        self.prior_weight = self.add_weight((), "zeros", trainable=False, name="prior_weight")
        self.prior_strength = self.add_weight((), "ones", trainable=False, name="prior_strength")
        self._beta = self.add_weight((), "ones", trainable=False, name="beta")
        self.gates = self.add_weight((self.latent_dim,), "ones", trainable=False, name="gates")
        self.beta = beta
        self.likelihood = registry.get_likelihood(likelihood, self.preprocessing)

        self.architecture = "custom"
        if encoder is None or decoder is None:
            name = registry.architecture_name(architecture, shape)
            usual = registry.networks(name, self)
            if encoder is None and decoder is None:
                self.architecture = name
            encoder = usual[0] if encoder is None else encoder
            decoder = usual[1] if decoder is None else decoder
        self.encoder = _checked_layer("encoder", encoder)
        self.mean_layer = keras.layers.Dense(self.latent_dim, **seeded("mean", seed))
        covariance = registry.get_covariance(covariance)
        is_turnable = self.likelihood.schema and type(covariance) is Diagonal
        self.covariance = RotatedDiagonal() if is_turnable else covariance
        self.covariance.start_log_variance = self.likelihood.start_log_variance
        self.covariance.attach(self.latent_dim, self.seed)
        self.decoder = _checked_layer("decoder", decoder)
        self.precision = set_precision(precision, self.encoder, self.decoder)

        # Two streams, so that validating or predicting never changes what training draws.
        self.training_noise = keras.random.SeedGenerator(derive_seed(seed, "training noise"))
        self.inference_noise = keras.random.SeedGenerator(derive_seed(seed, "inference noise"))
        self.trackers = [keras.metrics.Mean(name, "float32") for name in ("reconstruction", "kl")]
        with seeded_building(self.seed):
            self.build((None, *shape))
        reseed(self.encoder, "encoder", self.seed)
        reseed(self.decoder, "decoder", self.seed)

    def build(self, input_shape: Any) -> None:
        mean, _ = self.infer(ops.zeros((1, *self.datum_shape), "float32"))
        produced = tuple(as_decoder(self.decoder).outputs(mean, None, False).shape[1:])
        if math.prod(produced) != math.prod(self.datum_shape):
            raise ConfigError(
                f"The decoder returns shape {produced}, and the input has shape "
                f"{self.datum_shape}. It must give one value for each value of the input."
            )

    @property
    def beta(self) -> Any:
        """The weight of the KL. A callback may set it at any time."""
        value = self._beta.value
        return value if backend.is_traced(value) else float(f"{self._beta.numpy():.7g}")

    @beta.setter
    def beta(self, value: float) -> None:
        self._beta.assign(
            np.float32(checked("beta", float(value) if ops.is_tensor(value) else value))
        )

    @property
    def controls(self) -> dict[str, Any]:
        """The variables that a training may set afresh for each step, by name."""
        return {each.name: each for each in (self.prior_strength, self._beta, self.gates)}

    def adapt(self, preprocessing: Schema) -> None:
        """Keep the data's schema, and centre an untrained `mlp` on its images."""
        self.preprocessing = preprocessing
        is_trained = self.compiled and int(ops.convert_to_numpy(self.optimizer.iterations)) > 0
        if self.architecture == "mlp" and preprocessing.is_image and not is_trained:
            self.encoder.background = preprocessing.background

    def start(self, rows: Part) -> None:
        """Set an untrained model's weights from its training rows, if its networks know how."""
        as_encoder(self.encoder).start(self, rows)

    def as_batch(self, inputs: Tensor | Batch) -> Batch:
        """Check the shape of preprocessed inputs, and make a batch of floats of them."""
        batch = inputs if isinstance(inputs, Batch) else Batch(inputs)
        check_datum_shape(tuple(batch.inputs.shape[1:]), self.datum_shape)
        is_pixels = len(self.datum_shape) == 3 or self.likelihood.unit_interval
        is_bytes = keras.backend.standardize_dtype(batch.inputs.dtype) == "uint8"
        floats = ops.cast(ops.reshape(batch.inputs, (-1, *self.datum_shape)), "float32")
        return batch._replace(inputs=floats / 255 if is_bytes and is_pixels else floats)

    def infer(self, inputs: Tensor | Batch, training: bool = False) -> tuple[Tensor, Parameters]:
        """Return the posterior's mean and its covariance's parameters, for a preprocessed batch."""
        batch = self.as_batch(inputs)
        features, bypass = as_encoder(self.encoder).features(batch, training)
        if keras.tree.is_nested(features):
            raise ConfigError(
                "The encoder returns several tensors, and must return one, of features. End it "
                "at the layer before its mean and log-variance, since a VAE adds those itself."
            )
        features = ops.cast(ops.reshape(features, (-1, math.prod(features.shape[1:]))), "float32")
        stored = () if batch.projections is None else (batch.projections,)
        return bypass + self.mean_layer(features), self.covariance(features, batch.inputs, *stored)

    def generate(
        self, latents: Tensor, covariates: Tensor | None = None, training: bool = False
    ) -> Tensor:
        """Return the decoder's outputs, by default at the average covariates."""
        latents = ops.convert_to_tensor(latents)
        outputs = as_decoder(self.decoder).outputs(latents, covariates, training)
        return ops.cast(ops.reshape(outputs, (-1, *self.datum_shape)), "float32")

    def terms(
        self,
        batch: Tensor | Batch,
        noise: Tensor | None = None,
        gates: Tensor | None = None,
        training: bool = False,
        posterior: tuple[Tensor, Parameters] | None = None,
    ) -> dict[str, Tensor]:
        """Compute the ELBO's terms with one sample of z for each row.

        Args:
            batch: Preprocessed rows.
            noise: The standard normals that make the samples. By default the model draws them.
            gates: What each latent is multiplied by, in place of the model's own `gates`.
            training: Whether this is a training step, to which the weights' prior is added.
            posterior: What `infer` gave for these rows, if that is known.

        Returns:
            `mean`, `variance` and `sampled`, each (n, latent_dim); the decoder's `outputs`; the
            loss of each of a row's `cells`; and `reconstruction` and `kl`, each (n,).
        """
        batch, gates = self.as_batch(batch), self.gates if gates is None else gates
        mean, parameters = posterior or self.infer(batch, training)
        if noise is None:
            stream = self.training_noise if training else self.inference_noise
            size = (ops.shape(mean)[0], self.covariance.noise_dim)
            noise = keras.random.normal(size, dtype="float32", seed=stream)
        # A latent with a partly closed gate pays its full KL. Otherwise the encoder would enlarge
        # its mean to cancel the gate.
        is_on = ops.ceil(gates)
        parameters = self.covariance.gated(parameters, is_on)
        sampled = mean + self.covariance.deviation(parameters, noise)
        outputs = self.generate(sampled * gates, batch.covariates, training)
        cells = -self.likelihood.log_prob(batch, outputs)
        if training:
            encoder, decoder = as_encoder(self.encoder), as_decoder(self.decoder)
            penalty = encoder.penalty(self.mean_layer.kernel) + decoder.slope_penalty()
            self.add_loss(self.prior_weight * (penalty + self.prior_strength * decoder.penalty()))
        return {
            "mean": mean,
            "variance": self.covariance.variances(parameters),
            "sampled": sampled,
            "outputs": outputs,
            "cells": cells,
            "reconstruction": ops.sum(cells, axis=1),
            "kl": self.covariance.kl(mean * is_on, parameters),
        }

    def call(
        self, inputs: Tensor, noise: Tensor | None = None, training: bool = False
    ) -> dict[str, Tensor]:
        """Return `terms`, with `decoded`, the expected input, in place of `outputs` and `cells`."""
        terms = self.terms(inputs, noise, training=training)
        del terms["cells"]
        terms["decoded"] = self.likelihood.mean(terms.pop("outputs"))
        return terms

    def row_losses(self, terms: dict[str, Tensor]) -> Tensor:
        """Return what training lowers, for each row. Override it to train with your own loss.

        Args:
            terms: A batch's `mean`, `variance`, `sampled`, `reconstruction` and `kl`.
        """
        return terms["reconstruction"] + self._beta * terms["kl"]

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Tensor | None = None,
        training: bool = True,
    ) -> Tensor:
        losses = self.row_losses(y_pred)
        if sample_weight is not None:
            losses = losses * ops.cast(ops.reshape(sample_weight, (-1,)), "float32")
        penalties = sum(ops.sum(loss) for loss in self.losses)
        if (replicas := backend.replicas()) == 1:
            return ops.mean(losses) + penalties
        # Keras sums the losses and gradients of all devices. In the last batch, a device may get no
        # rows.
        rows = ops.cast(ops.maximum(ops.shape(losses)[0], 1), "float32")
        return (ops.sum(losses) / rows + penalties) / replicas

    def compute_metrics(
        self, x: Any, y: Any, y_pred: Any, sample_weight: Tensor | None = None
    ) -> dict[str, Tensor]:
        for tracker in self.trackers:
            tracker.update_state(y_pred[tracker.name], sample_weight)
        return self.get_metrics_result()

    def compile(self, optimizer: Any = "adam", *, jit_compile: Any = "auto", **kwargs: Any) -> None:
        """As in Keras, but `jit_compile="auto"` takes the fastest path for these networks here."""
        if kwargs.get("loss") is not None:
            raise ConfigError("A VAE computes its own loss. Leave out `loss`; set `likelihood`.")
        if jit_compile == "auto" and not kwargs.get("run_eagerly"):
            convolutional = any(len(weight.shape) > 2 for weight in self.trainable_weights)
            # XLA can't compile a step that spans several devices.
            jit_compile = backend.prefers_xla(convolutional) and backend.replicas() == 1
        super().compile(optimizer, jit_compile=jit_compile, **kwargs)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        # The fastest path is chosen again, since the device may differ from the one that saved it.
        self.compile(**keras.saving.deserialize_keras_object(config) | {"jit_compile": "auto"})
        self.optimizer.build(self.trainable_variables)

    def export(self, *arguments: Any, **options: Any) -> None:
        """As in Keras. The export takes what the networks see, and gives what `call` does."""
        # Keras won't export a model that has never been called.
        self(np.zeros((1, *self.datum_shape), np.float32))
        super().export(*arguments, **options)

    def posterior(self, x: Tensor) -> Any:
        """Return q(z | x) for a preprocessed batch, as a TensorFlow Probability distribution."""
        return self.covariance.distribution(*self.infer(ops.convert_to_tensor(x)))

    def encode(
        self,
        data: Any,
        *,
        scaled: bool = False,
        sampled: bool = False,
        seed: int = 0,
        allow_shift: bool = False,
    ) -> np.ndarray:
        """Return the mean representation of each datum, or a sample from its posterior.

        Between `scaled` latents, distances are those of the data, and the first vary most. Data in
        another unit, or far outside the training range, is refused unless `allow_shift`.
        """
        rows = inference.rows(self, data, allow_shift)
        return np.concatenate(list(inference.encode(self, rows, sampled, seed, scaled)))

    def decode(self, latents: Any, *, scaled: bool = False) -> np.ndarray:
        """Return the expected datum for each row of (n, latent_dim) latents."""
        return self.preprocessing.undo(inference.expected(self, latents, scaled))

    def reconstruct(self, data: Any, *, allow_shift: bool = False) -> np.ndarray:
        """Return the decoding of each datum's mean, at its own covariates and total."""
        rows = inference.rows(self, data, allow_shift)
        return np.concatenate(list(inference.reconstruct(self, rows)))

    def sample(
        self, count: int = 1, *, seed: int = 0, given: Mapping[str, Any] | None = None
    ) -> np.ndarray:
        """Return `count` new data, drawn from the model. A question that a row skips is NaN.

        `given` has a value for some of a table's columns or covariates, which every row then has.
        """
        return np.concatenate(list(sampling.sample(self, count, seed, given)))

    def get_config(self) -> dict[str, Any]:
        # The networks are stored as they are, so a saved model outlives changes to the registry.
        # Networks and likelihoods that depend on a schema are instead rebuilt from the schema.
        parts = {name: getattr(self, name) for name in ("covariance", "encoder", "decoder")}
        parts["likelihood"] = self.likelihood
        if self.likelihood.schema:
            parts["likelihood"] = registry.name_of(self.likelihood)
            parts |= {"encoder": None, "decoder": None} if self.architecture == "mlp" else {}
        plain = ("name", "latent_dim", "architecture", "hidden_units", "beta", "seed", "precision")
        return {
            "input_shape": list(self.datum_shape),
            **{name: getattr(self, name) for name in plain},
            **keras.saving.serialize_keras_object(parts),
            "preprocessing": self.preprocessing.to_config() if self.preprocessing else None,
            "prior": self.prior.to_dict(),
            "calibration": self.calibration and self.calibration.to_dict(),
            "scaling": self.scaling and self.scaling.to_dict(),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "VAE":
        fitted = ("preprocessing", "prior", "calibration", "scaling")
        own = {name: value for name, value in config.items() if name not in fitted}
        # A covariance can't be built before `attach`, so drop its saved build and let the VAE's
        # constructor build it.
        if "covariance" in own:
            own["covariance"] = {**own["covariance"], "build_config": None}
        schema = config["preprocessing"] and restore(config["preprocessing"])
        options = {"precision": "float32"} | keras.saving.deserialize_keras_object(own)
        model = cls(**options, preprocessing=schema)
        model.architecture = config["architecture"]
        model.recall(config)
        return model

    def recall(self, config: dict[str, Any]) -> None:
        """Restore the prior, calibration and scaling from a saved model's config."""
        prior, calibration = config.get("prior"), config.get("calibration")
        self.prior = Prior.from_dict(prior) if prior else Prior(self.latent_dim)
        self.calibration = calibration and Calibration.from_dict(calibration)
        self.scaling = Scaling.from_dict(config["scaling"]) if config.get("scaling") else None

    # Keras leaves the state of a seed generator out of its files. Without it, training that
    # goes on from a saved model would draw the noise of its first steps again.
    def save_own_variables(self, store: Any) -> None:
        for name, variable in self._saved().items():
            store[name] = ops.convert_to_numpy(variable)

    def load_own_variables(self, store: Any) -> None:
        for name in self._saved().keys() & store.keys():
            variable = self._saved()[name]
            variable.assign(np.asarray(store[name]).astype(variable.dtype))

    def _saved(self) -> dict[str, Any]:
        priors = {each.name: each for each in (self.prior_weight, self.prior_strength)}
        return {"training_noise": self.training_noise.state, **priors}


def _datum_shape(input_shape: int | Sequence[int]) -> tuple[int, ...]:
    sides = input_shape if isinstance(input_shape, Sequence) else (input_shape,)
    shape = tuple(check_integer("Each part of input_shape", side) for side in sides)
    if not 1 <= len(shape) <= 3:
        raise ConfigError(
            f"input_shape is the shape of one datum, without the batch: (columns,) or (height, "
            f"width, channels); got {input_shape!r}."
        )
    return (*shape, 1) if len(shape) == 2 else shape


def _checked_layer(role: str, layer: Any) -> keras.Layer:
    if not isinstance(layer, keras.Layer):
        raise ConfigError(f"{role} must be a Keras layer or model; got {layer!r}.")
    return layer
