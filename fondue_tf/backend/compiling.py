"""Compiling functions of tensors."""

import threading
from collections.abc import Callable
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
        tensors = tf.nest.map_structure(tf.convert_to_tensor, args)
        key = tuple((tuple(tensor.shape), tensor.dtype) for tensor in tf.nest.flatten(tensors))
        with lock:
            if key not in traces:
                traces[key] = trace(function, tensors)
        return traces[key](*tensors)

    return compiled


def fused(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function; inside a TensorFlow graph, as one XLA kernel in place of many small ones."""
    if name() != "tensorflow":
        return function(*arguments)
    import tensorflow as tf

    if tf.executing_eagerly():
        return function(*arguments)
    return tf.function(function, jit_compile=True, autograph=False)(*arguments)


def trace(function: Callable[..., Any], example: Any, xla: bool = True) -> Callable[..., Any]:
    """Compile a function for arguments of the same structure, shapes and types as `example`.

    The function is called once, now. Later changes to the objects that it read have no effect.
    """
    if name() == "jax":
        import jax

        return jax.jit(function).lower(*example).compile()
    import tensorflow as tf

    layout = tf.nest.map_structure(lambda leaf: None if leaf is None else 0, example)

    def leaves(args: Any) -> list[Tensor]:
        return [tf.convert_to_tensor(leaf) for leaf in tf.nest.flatten(args) if leaf is not None]

    def on_leaves(*flat: Tensor) -> Any:
        rest = iter(flat)
        return function(*tf.nest.map_structure(lambda x: x if x is None else next(rest), layout))

    traced = tf.function(on_leaves, jit_compile=xla, autograph=False)
    concrete = traced.get_concrete_function(*leaves(example))
    return lambda *args: concrete(*leaves(args))


def is_traced(value: Any) -> bool:
    """Say whether a variable's value is being compiled in, so that it has no number yet."""
    if name() == "jax":
        import jax

        return isinstance(value, jax.core.Tracer)
    import tensorflow as tf

    return not tf.executing_eagerly()


def value_and_gradients(
    function: Callable[[list[Tensor]], tuple[Tensor, Any]], weights: list[Tensor]
) -> tuple[Any, list[Tensor]]:
    """Call a function that returns a loss and a result. Return that and the loss's gradients."""
    if name() == "jax":
        import jax

        return jax.grad(function, has_aux=True)(weights)[::-1]
    import tensorflow as tf

    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(weights)
        loss, result = function(weights)
    gradients = tape.gradient(loss, weights, unconnected_gradients=tf.UnconnectedGradients.ZERO)
    return result, [tf.convert_to_tensor(gradient) for gradient in gradients]


def repeat(count: Tensor, body: Callable[[Tensor, Any], Any], start: Any) -> Any:
    """Inside a compiled function, replace `start` by `body(i, start)` for each i below `count`."""
    if name() == "jax":
        import jax

        return jax.lax.fori_loop(0, count, body, start)
    import tensorflow as tf

    first = tf.zeros_like(count)
    return tf.while_loop(lambda i, _: i < count, lambda i, x: (i + 1, body(i, x)), (first, start))[
        1
    ]
