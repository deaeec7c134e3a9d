"""The intrinsic dimension of each layer's output: FONDUE's Figures 2, 4 and 13."""

import functools
from collections.abc import Callable, Collection, Iterator
from typing import Any

import keras
import numpy as np
from keras import ops

from fondue_tf.backend import Tensor
from fondue_tf.dimension.measure import dimension_of
from fondue_tf.dimension.registry import EstimatorLike, estimator_request, make_estimator
from fondue_tf.errors import ConfigError, check_integer, listing
from fondue_tf.evaluation.latents import represent
from fondue_tf.models import VAE, inference
from fondue_tf.records.request import Request
from fondue_tf.records.settings import GeneralSettings, checked


def layer_dimensions(
    model: VAE,
    data: Any,
    *,
    layers: Collection[str] | None = None,
    estimator: EstimatorLike = "mle",
    max_samples: int = GeneralSettings.max_samples,
    seed: int = 0,
) -> dict[str, float]:
    """The dimension of `input`, each `encoder/NAME`, `mean`, `variance`, `sampled` and each
    `decoder/NAME`, in that order. A layer whose output is constant has dimension 0.

    Args:
        model: A `VAE`. A network that is no `Encoder` or `Decoder` counts as one layer, `output`.
        data: Anything that `load_data` reads.
        layers: The names to measure; by default all.
        estimator: As in `intrinsic_dimension`, but by default the plain MLE, as in the paper.
        max_samples: The most rows to use. One layer's outputs for them are held at a time.
        seed: Fixes those rows and their samples.
    """
    settings = (estimator_request(estimator) | Request(seed=seed)).resolve("dimension")
    estimate = make_estimator(estimator, settings)
    part = inference.rows(model, data).sample(
        checked("max_samples", max_samples), checked("seed", seed)
    )
    part = part.distinct()  # Copies of a row have one mean but different samples.
    latents = represent(model, part, seed)

    def gather(compute: Callable[[slice, Tensor], Tensor]) -> np.ndarray:
        values = np.empty(0)
        for span, (inputs, *_) in inference.batches(model, part):
            block = ops.convert_to_numpy(compute(span, inputs)).reshape(len(inputs), -1)
            if span.start == 0:
                values = np.empty((len(part.rows), block.shape[1]), np.float32)
            values[span] = block
        return values

    def stages(role: str, feed: Callable[[slice, Tensor], Tensor]) -> Iterator[tuple[str, Any]]:
        network, (span, batch) = getattr(model, role), next(inference.batches(model, part))
        for name in _activations(network, feed(span, batch.inputs)):
            output = functools.partial(_output, network, name, feed)
            yield f"{role}/{name}", functools.partial(gather, output)

    sources: dict[str, Callable[[], np.ndarray]] = {
        "input": lambda: gather(lambda _, batch: batch),
        **dict(stages("encoder", lambda _, batch: batch)),
        **{name: values.copy for name, values in latents._asdict().items()},
        **dict(stages("decoder", lambda span, _: ops.convert_to_tensor(latents.sampled[span]))),
    }
    if unknown := [repr(name) for name in layers or () if name not in sources]:
        raise ConfigError(f"The model has no layer {listing(unknown)}. It has: {list(sources)}.")
    chosen = (name for name in sources if layers is None or name in layers)
    return {name: dimension_of(sources[name](), estimate) for name in chosen}


def _activations(network: keras.Layer, inputs: Tensor) -> dict[str, Tensor]:
    named = network.activations(inputs) if hasattr(network, "activations") else {}
    return named or {"output": network(inputs)}


def _output(network: keras.Layer, name: str, feed: Callable, span: slice, batch: Tensor) -> Tensor:
    return _activations(network, feed(span, batch))[name]


class LayerDimensions(keras.callbacks.Callback):
    """Measures `layer_dimensions` at chosen steps of `train` or `fit`.

    Args:
        data: The rows to measure on.
        steps: The optimizer's steps after which to measure; 0 is before the first.
        options: Passed to `layer_dimensions`.

    Attributes:
        history: The dimensions at each of those steps that was reached.
    """

    def __init__(self, data: Any, steps: Collection[int], **options: Any) -> None:
        super().__init__()
        self._data, self._options = data, options
        self._steps = {check_integer("Each of steps", step, 0) for step in steps}
        self.history: dict[int, dict[str, float]] = {}

    def on_train_begin(self, logs: Any = None) -> None:
        self._data = inference.rows(self.model, self._data)
        self.on_train_batch_end(0)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        # Reading `self.model` is what brings the weights up to date on JAX.
        step = int(ops.convert_to_numpy(self.model.optimizer.iterations))
        if step in self._steps and step not in self.history:
            self.history[step] = layer_dimensions(self.model, self._data, **self._options)
