"""What differs between Keras backends and devices.

Importing this package imports neither Keras nor TensorFlow, so that `configure_process` can run
before they read their environment.
"""

from fondue_tf.backend.compiling import connect, forget_kernels, fused, jit, looped_train_function
from fondue_tf.backend.devices import (
    DEVICES,
    OUT_OF_MEMORY,
    Tensor,
    cores,
    cpu_count,
    describe_device,
    gpu_names,
    is_out_of_memory,
    name,
    prefers_xla,
)
from fondue_tf.backend.matrices import aligned_zeros, gram, inner_products, to_device
from fondue_tf.backend.process import configure_process, load

__all__ = ["configure_process"]
