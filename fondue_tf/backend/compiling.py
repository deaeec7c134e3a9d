"""Compiling functions of tensors."""

import threading
from collections.abc import Callable, Iterator
from typing import Any

from fondue_tf.backend.devices import Tensor, name


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function of tensors with XLA, once for each set of shapes."""
    if name() == "jax":
        import jax

        return jax.jit(function)
    import tensorflow as tf

    # Keeping the traces here halves the cost of a call, and spares users TensorFlow's warning
    # about retracing, which is intended.
    traces: dict[tuple, Callable[..., Any]] = {}
    lock = threading.Lock()

    def compiled(*args: Any) -> Any:
        tensors = [tf.convert_to_tensor(leaf) for leaf in tf.nest.flatten(args)]
        key = tuple((tuple(tensor.shape), tensor.dtype) for tensor in tensors)
        with lock:
            if key not in traces:
                layout = tf.nest.map_structure(lambda _: 0, args)
                traces[key] = tf.function(
                    lambda *flat: function(*tf.nest.pack_sequence_as(layout, flat)),
                    jit_compile=True,
                    autograph=False,
                ).get_concrete_function(*tensors)
        return traces[key](*tensors)

    return compiled


def fused(function: Callable[[Tensor], Tensor], argument: Tensor) -> Tensor:
    """Call a function; inside a TensorFlow graph, as one XLA kernel in place of many small ones."""
    if name() != "tensorflow":
        return function(argument)
    import tensorflow as tf

    if tf.executing_eagerly():
        return function(argument)
    return tf.function(function, jit_compile=True, autograph=False)(argument)


def looped_train_function(model: Any) -> Callable[[Any], Any] | None:
    """A `train_function` that runs many steps as one XLA program, or None where Keras's will do.

    Each element of its stream is `(batches, count)`: stacked batches, of which the first `count`
    are used. Keras's own loop enters XLA anew for each step, which on TensorFlow costs a small
    network as much as the step itself.
    """
    if name() != "tensorflow" or not model.jit_compile:
        return None
    import tensorflow as tf

    @jit
    def steps(batches: Tensor, count: Tensor) -> dict[str, Tensor]:
        def step(i: Tensor) -> tuple[Tensor]:
            model.train_step((batches[i],))
            return (i + 1,)

        tf.while_loop(lambda i: i < count[0], step, (0,))
        return model.get_metrics_result()

    return lambda stream: steps(*next(stream))


def connect(model: Any, stream: Iterator[tuple]) -> Any:
    """What to pass to `fit`, so that the model's `train_function` reads this stream.

    On TensorFlow, Keras would wrap the stream in a `tf.data` pipeline, and freeing one can wait
    a minute for its tuning thread. There `fit` gets a stand-in, which is never read.
    """
    if name() != "tensorflow":
        return stream
    import tensorflow as tf

    function, options = model.train_function, tf.data.Options()
    model.train_function = lambda _: function(stream)
    options.autotune.enabled = False
    return tf.data.Dataset.from_tensors(0).repeat().with_options(options)


def forget_kernels() -> None:
    """Free the kernels that TensorFlow has kept for the shapes of earlier models."""
    if name() == "tensorflow":
        from tensorflow.python.eager import context

        context.context().clear_kernel_cache()
