"""What differs between Keras backends and devices.

Importing this package imports neither Keras nor TensorFlow, so that `configure_process` can run
before they read their environment.
"""

from fondue_tf.backend.cards import gpu_memory
from fondue_tf.backend.compiling import fused, is_traced, jit, repeat, trace, value_and_gradients
from fondue_tf.backend.convolutions import doubled
from fondue_tf.backend.devices import (
    DEVICES,
    OUT_OF_MEMORY,
    Tensor,
    cores,
    cpu_count,
    describe_device,
    gpu_names,
    is_loaded,
    is_out_of_memory,
    load,
    name,
    nvidia_cards,
    prefers_xla,
    replicas,
    unused_gpu_warning,
)
from fondue_tf.backend.matrices import gram, inner_products, is_tensor
from fondue_tf.backend.process import allow_memory_growth, configure_process

__all__ = ["configure_process", "describe_device"]
