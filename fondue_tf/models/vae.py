"""The variational autoencoder."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from fondue_tf import backend
from fondue_tf.backend import Tensor
from fondue_tf.datasets.dataset import Part, check_datum_shape
from fondue_tf.datasets.preprocessing import Batch, Preprocessing, restore
from fondue_tf.datasets.preprocessing.images import ImageScaling
from fondue_tf.errors import ConfigError, check_integer
from fondue_tf.models import inference, registry
from fondue_tf.models.covariance import Covariance, Parameters
from fondue_tf.models.likelihood_layer import FixedLikelihood, LikelihoodLayer
from fondue_tf.models.likelihoods import Likelihood
from fondue_tf.models.networks import seeded, serializable
from fondue_tf.records.calibration import Calibration
from fondue_tf.records.seeds import derive_seed
from fondue_tf.records.settings import checked


@serializable
class VAE(keras.Model):
    """A β-VAE with a standard normal prior. It minimises FONDUE's equation 2, negated:

        −E log p(x | z) + β KL(q(z | x) ‖ N(0, I))

    It is an ordinary Keras model: `compile` it with an optimizer alone, and `fit` it on inputs
    alone. Calling it, `fit` and `posterior` take what the networks see, with uint8 pixels read as
    255ths. `encode`, `decode`, `reconstruct` and `sample` work in the data's own units, through
    the preprocessing that `train` fitted, and return NumPy arrays.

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
        seed: Fixes the first weights and the sampling.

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
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"name": "vae", "dtype": "float32", **kwargs})
        self.datum_shape = shape = _datum_shape(input_shape)
        self.latent_dim = checked("latent_dim", latent_dim)
        self.beta = checked("beta", beta)
        self.seed = checked("seed", seed)
        self.preprocessing: Preprocessing | None = None
        self.calibration: Calibration | None = None
        self.likelihood: Any = registry.get_likelihood(likelihood, shape)

        self.architecture = "custom"
        self.hidden_units = None if hidden_units is None else checked("hidden_units", hidden_units)
        if encoder is None or decoder is None:
            name = registry.architecture_name(architecture, shape)
            seeds = derive_seed(seed, "encoder"), derive_seed(seed, "decoder")
            width = [self.hidden_units] if self.hidden_units else []
            usual = registry.ARCHITECTURES[name](shape, *seeds, *width)
            if encoder is None and decoder is None:
                self.architecture = name
            encoder = usual[0] if encoder is None else encoder
            decoder = usual[1] if decoder is None else decoder
        self.encoder = _checked_layer("encoder", encoder)
        self.mean_layer = keras.layers.Dense(self.latent_dim, **seeded("mean", seed))
        self.covariance = registry.get_covariance(covariance)
        self.covariance.start_log_variance = self.likelihood.start_log_variance
        self.covariance.attach(self.latent_dim, self.seed)
        self.decoder = _checked_layer("decoder", decoder)
        is_layer = isinstance(self.likelihood, LikelihoodLayer)
        self.likelihood_layer: Any = (
            self.likelihood if is_layer else FixedLikelihood(self.likelihood, shape)
        )

        # Two streams, so that validating or predicting never changes what training draws.
        self.training_noise = keras.random.SeedGenerator(derive_seed(seed, "training noise"))
        self.inference_noise = keras.random.SeedGenerator(derive_seed(seed, "inference noise"))
        self.trackers = [keras.metrics.Mean(name, "float32") for name in ("reconstruction", "kl")]
        self.build()

    def build(self, input_shape: Any = None) -> None:
        mean, _ = self.infer(ops.zeros((1, *self.datum_shape), "float32"))
        produced = tuple(self.decoder(mean).shape[1:])
        if math.prod(produced) != math.prod(self.datum_shape):
            raise ConfigError(
                f"The decoder returns shape {produced}, and the input has shape "
                f"{self.datum_shape}. It must give one value for each value of the input."
            )

    def adapt(self, preprocessing: Preprocessing) -> None:
        """Keep the data's preprocessing, and centre an untrained `mlp` on its images."""
        self.preprocessing = preprocessing
        is_trained = self.compiled and int(ops.convert_to_numpy(self.optimizer.iterations)) > 0
        if (
            self.architecture == "mlp"
            and isinstance(preprocessing, ImageScaling)
            and not is_trained
        ):
            self.encoder.background = preprocessing.background

    suit = adapt  # its name in the first release

    def infer(self, inputs: Tensor, training: bool = False) -> tuple[Tensor, Parameters]:
        """Return the posterior's mean and its covariance's parameters, for a preprocessed batch."""
        batch = self._as_batch(inputs)
        stored = () if batch.projections is None else (batch.projections,)
        features = self.encoder(batch.inputs, training=training)
        features = ops.reshape(features, (-1, math.prod(features.shape[1:])))
        return self.mean_layer(features), self.covariance(features, batch.inputs, *stored)

    def call(
        self, inputs: Tensor, noise: Tensor | None = None, training: bool = False
    ) -> dict[str, Tensor]:
        """Make one pass, with one sample of z for each datum, made from `noise` if given.

        Returns:
            `mean`, `variance` and `sampled`, each (n, latent_dim); `decoded`, the expected input
            given `sampled`; and the loss terms `reconstruction` and `kl`, each (n,).
        """
        batch = self._as_batch(inputs)
        mean, parameters = self.infer(batch.unwrap(), training)
        if noise is None:
            stream = self.training_noise if training else self.inference_noise
            size = (ops.shape(mean)[0], self.covariance.noise_dim)
            noise = keras.random.normal(size, dtype="float32", seed=stream)
        sampled = mean + self.covariance.deviation(parameters, noise)
        outputs = self._outputs(sampled, batch, training)
        return {
            "mean": mean,
            "variance": self.covariance.variances(parameters),
            "sampled": sampled,
            "decoded": self.likelihood_layer.mean(outputs),
            "reconstruction": self.likelihood_layer.loss(batch, outputs),
            "kl": self.covariance.kl(mean, parameters),
        }

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Tensor | None = None,
        training: bool = True,
    ) -> Tensor:
        losses = y_pred["reconstruction"] + self.beta * y_pred["kl"]
        if sample_weight is not None:
            losses = losses * ops.cast(ops.reshape(sample_weight, (-1,)), "float32")
        return ops.mean(losses) + sum(ops.sum(loss) for loss in self.losses)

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
            jit_compile = backend.prefers_xla(convolutional)
        super().compile(optimizer, jit_compile=jit_compile, **kwargs)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        # The fastest path is chosen again, since the device may differ from the one that saved it.
        self.compile(**keras.saving.deserialize_keras_object(config) | {"jit_compile": "auto"})
        self.optimizer.build(self.trainable_variables)

    def posterior(self, x: Tensor) -> Any:
        """Return q(z | x) for a preprocessed batch, as a TensorFlow Probability distribution."""
        return self.covariance.distribution(*self.infer(ops.convert_to_tensor(x)))

    def encode(self, data: Any, *, sampled: bool = False, seed: int = 0) -> np.ndarray:
        """Return the mean representation of each datum, or a sample from its posterior."""
        return np.concatenate(list(self.encode_batches(data, sampled=sampled, seed=seed)))

    def encode_batches(
        self, data: Any, *, sampled: bool = False, seed: int = 0
    ) -> Iterator[np.ndarray]:
        """Do as `encode` does, a batch at a time."""
        return inference.encode(self, data, sampled, seed)

    def decode(self, latents: Any) -> np.ndarray:
        """Return the expected datum for each row of (n, latent_dim) latents."""
        decoded = self.expected(latents)
        return self.preprocessing.undo(decoded) if self.preprocessing else decoded

    def expected(self, latents: Any) -> np.ndarray:
        """Do as `decode` does, in the units that the networks see."""
        return inference.expected(self, latents)

    def reconstruct(self, data: Any) -> np.ndarray:
        """Return the decoding of each datum's mean representation."""
        return self.decode(self.encode(data))

    def reconstruct_batches(self, data: Any) -> Iterator[np.ndarray]:
        """Do as `reconstruct` does, a batch at a time."""
        return map(self.decode, self.encode_batches(data))

    def sample(self, count: int = 1, *, seed: int = 0) -> np.ndarray:
        """Return `count` new data, drawn from the model."""
        return np.concatenate(list(self.sample_batches(count, seed=seed)))

    def sample_batches(self, count: int, *, seed: int = 0) -> Iterator[np.ndarray]:
        """Do as `sample` does, a batch at a time."""
        return inference.sample(self, count, seed)

    def draw_noise(self, rng: np.random.Generator, count: int) -> Tensor:
        """Draw noise for `call` from NumPy, whose draws are the same on every device."""
        size = (count, self.covariance.noise_dim)
        return ops.convert_to_tensor(rng.standard_normal(size, np.float32))

    def rows(self, data: Any) -> Part:
        """Return every row of anything that `load_data` reads, laid out like the training data."""
        return inference.rows(self, data)

    def batches(self, data: Any, width: int = 0) -> Iterator[tuple[slice, Tensor]]:
        """Give preprocessed inputs and their places, few enough to hold `width` values a row."""
        return ((span, Batch.of(x).inputs) for span, x in inference.batches(self, data, width))

    def reconstruction_loss(self, inputs: Tensor, latents: Tensor) -> Tensor:
        """Return −log p(x | z) for each row of a preprocessed batch."""
        batch = self._as_batch(inputs)
        return self.likelihood_layer.loss(batch, self._outputs(latents, batch))

    def _outputs(
        self, latents: Tensor, batch: Batch | None = None, training: bool = False
    ) -> Tensor:
        outputs = self.decoder(latents, training=training)
        return ops.reshape(outputs, (-1, *self.likelihood_layer.output_shape))

    def _as_batch(self, inputs: Tensor | Batch) -> Batch:
        """Check the shape of the inputs, and make floats of them."""
        batch = Batch.of(inputs)
        check_datum_shape(tuple(batch.inputs.shape[1:]), self.datum_shape)
        is_pixels = len(self.datum_shape) == 3 or self.likelihood.unit_interval
        is_bytes = keras.backend.standardize_dtype(batch.inputs.dtype) == "uint8"
        floats = ops.cast(ops.reshape(batch.inputs, (-1, *self.datum_shape)), "float32")
        return batch._replace(inputs=floats / 255 if is_bytes and is_pixels else floats)

    def get_config(self) -> dict[str, Any]:
        # The networks are stored as they are, so a saved model outlives changes to the registry.
        parts = ("encoder", "decoder", "covariance", "likelihood")
        return {
            "name": self.name,
            "input_shape": list(self.datum_shape),
            "latent_dim": self.latent_dim,
            "architecture": self.architecture,
            "hidden_units": self.hidden_units,
            "beta": self.beta,
            "seed": self.seed,
            "preprocessing": self.preprocessing and self.preprocessing.to_config(),
            **({"calibration": self.calibration.to_dict()} if self.calibration else {}),
            **{name: keras.saving.serialize_keras_object(getattr(self, name)) for name in parts},
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "VAE":
        config = dict(config)
        preprocessing, calibration = config.pop("preprocessing"), config.pop("calibration", None)
        # A covariance can't be built before `attach`, so its recorded build is left to ours.
        if "covariance" in config:
            config["covariance"] = {**config["covariance"], "build_config": None}
        model = cls(**keras.saving.deserialize_keras_object(config))
        model.architecture = config["architecture"]
        model.preprocessing = preprocessing and restore(preprocessing)
        model.calibration = calibration and Calibration.from_dict(calibration)
        return model

    # Keras leaves the state of a seed generator out of its files. Without it, training that
    # goes on from a saved model would draw the noise of its first steps again.
    def save_own_variables(self, store: Any) -> None:
        store["training_noise"] = ops.convert_to_numpy(self.training_noise.state)

    def load_own_variables(self, store: Any) -> None:
        state = self.training_noise.state
        state.assign(np.asarray(store["training_noise"]).astype(state.dtype))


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
