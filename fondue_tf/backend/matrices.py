"""Recognises tensors, and multiplies them in full precision where a GPU would round to TF32."""

from fondue_tf.backend.devices import Tensor, gpu_names, is_loaded, name


def is_tensor(value: object) -> bool:
    """Say whether a value is a dense tensor of the backend, without importing the backend."""
    if not is_loaded():
        return False
    import keras

    return keras.ops.is_tensor(value) and not hasattr(value, "indices")


def inner_products(left: Tensor, right: Tensor) -> Tensor:
    """Compute `left @ right.T` in full float32. Call it only inside a compiled function."""
    if name() == "jax":
        import jax

        return jax.numpy.matmul(left, right.T, precision="highest")
    from tensorflow.compiler.tf2xla.python import xla
    from tensorflow.compiler.xla import xla_data_pb2 as spec

    axes = spec.DotDimensionNumbers(lhs_contracting_dimensions=[1], rhs_contracting_dimensions=[1])
    precision = spec.PrecisionConfig(operand_precision=[spec.PrecisionConfig.HIGHEST] * 2)
    return xla.dot_general(left, right, axes, precision)


def gram(matrices: Tensor) -> Tensor:
    """Compute AᵀA for each matrix of a batch, compiled or not, and never rounded to TF32."""
    if name() == "jax":
        import jax

        return jax.numpy.matmul(matrices.mT, matrices, precision="highest")
    import tensorflow as tf

    # Outside XLA, TensorFlow can turn TF32 off only for the whole process.
    exact = tf.cast(matrices, "float64" if gpu_names() else "float32")
    return tf.cast(tf.matmul(exact, exact, transpose_a=True), "float32")
