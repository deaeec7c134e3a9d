"""Matrix products in full precision, and matrices that the device uses without a copy."""

import numpy as np

from fondue_tf.backend.devices import Tensor, gpu_names, name


def inner_products(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right.T` under XLA in full float32, where a recent GPU would round to TF32."""
    if name() == "jax":
        import jax

        return jax.numpy.matmul(left, right.T, precision="highest")
    from tensorflow.compiler.tf2xla.python import xla
    from tensorflow.compiler.xla import xla_data_pb2 as spec

    axes = spec.DotDimensionNumbers(lhs_contracting_dimensions=[1], rhs_contracting_dimensions=[1])
    precision = spec.PrecisionConfig(operand_precision=[spec.PrecisionConfig.HIGHEST] * 2)
    return xla.dot_general(left, right, axes, precision)


def gram(matrices: Tensor) -> Tensor:
    """AᵀA for each matrix of a batch, compiled or not, and never rounded to TF32."""
    if name() == "jax":
        import jax

        return jax.numpy.matmul(matrices.mT, matrices, precision="highest")
    import tensorflow as tf

    # Outside XLA, TensorFlow can turn TF32 off only for the whole process.
    exact = tf.cast(matrices, "float64" if gpu_names() else "float32")
    return tf.cast(tf.matmul(exact, exact, transpose_a=True), "float32")


def aligned_zeros(rows: int, width: int) -> np.ndarray:
    """A float32 matrix on a 64-byte boundary, for `to_device`."""
    memory = np.zeros(rows * width + 16, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + rows * width].reshape(rows, width)


def to_device(array: np.ndarray) -> Tensor:
    """Put a matrix from `aligned_zeros` on the device. On a CPU it is used in place."""
    if name() == "jax":
        import jax

        return jax.device_put(array)
    import tensorflow as tf

    return tf.identity(tf.experimental.dlpack.from_dlpack(array.__dlpack__()))
