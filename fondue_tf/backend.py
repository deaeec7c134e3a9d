"""What differs between Keras backends and devices: compiling, set-up and description.

Importing this module imports neither Keras nor TensorFlow, so that `configure_process` can run
before they read their environment.
"""

import contextlib
import ctypes
import functools
import logging
import os
import platform
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from fondue_tf.errors import ResourceError, check_choice

Tensor: TypeAlias = Any

DEVICES = ("auto", "cpu", "gpu")

OUT_OF_MEMORY = "Out of memory. Lower --batch_size or --max_samples, or use smaller images."

_state = {"quiet": False}


def load() -> None:
    """Import Keras and find the devices; in silence, if `configure_process` has asked for that."""
    with _muted_stderr() if _state["quiet"] else contextlib.nullcontext():
        gpu_names()
    if _state["quiet"]:  # It mistakes several short trainings for needless retracing.
        logging.getLogger("tensorflow").setLevel(logging.ERROR)
    _state["quiet"] = False


def name() -> str:
    """The Keras backend in use: `tensorflow` or `jax`."""
    import keras

    return str(keras.backend.backend())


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
    """A float32 matrix on a 64-byte boundary, for `adopt`."""
    memory = np.zeros(rows * width + 16, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + rows * width].reshape(rows, width)


def adopt(array: np.ndarray) -> Tensor:
    """Put a matrix from `aligned_zeros` on the device. On a CPU it is used in place."""
    if name() == "jax":
        import jax

        return jax.device_put(array)
    import tensorflow as tf

    return tf.identity(tf.experimental.dlpack.from_dlpack(array.__dlpack__()))


@functools.cache
def gpu_names() -> list[str]:
    """The GPUs that the backend can use."""
    if name() == "jax":
        import jax

        return [device.device_kind for device in jax.devices() if device.platform == "gpu"]
    import tensorflow as tf

    details = map(tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU"))
    return [detail.get("device_name", "GPU") for detail in details]


def prefers_xla(convolutional: bool) -> bool:
    """Whether XLA is the fastest path for a network. On a CPU its convolutions lose to oneDNN's."""
    return not convolutional or name() == "jax" or bool(gpu_names())


def cores() -> list[int]:
    """The cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def cpu_count() -> int:
    """How many those are."""
    return len(cores())


@functools.cache
def describe_device() -> str:
    """The hardware that does the work, such as `AMD EPYC, 2 cores`."""
    if gpus := gpu_names():
        return gpus[0]
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    count = cpu_count()
    return f"{models[0] if models else platform.machine()}, {count} core{'s' * (count > 1)}"


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an error says that the host or the device ran out of memory."""
    return (
        isinstance(error, MemoryError)
        or type(error).__name__ == "ResourceExhaustedError"
        or "RESOURCE_EXHAUSTED" in str(error)
    )


def configure_process(device: str = "auto") -> None:
    """Set the process-wide switches. For programs only: call it before Keras is imported."""
    check_choice("device", device, DEVICES)
    os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    # TensorFlow leaves oneDNN off on AMD processors, though its convolutions are faster there too.
    if platform.machine().lower() in ("x86_64", "amd64"):
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    _keep_freed_memory()
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # The same, for JAX.
    if device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
        os.environ["JAX_PLATFORMS"] = "cpu"
    _state["quiet"] = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "3"
    if device != "gpu":
        return
    load()
    if not gpu_names():
        raise ResourceError(
            f"--device=gpu was asked for, but {name()} finds no GPU. Check that `nvidia-smi` lists "
            "one and that CUDA_VISIBLE_DEVICES doesn't hide it, and install the `gpu` extra "
            "(`make GPU=1 install`). Or pass --device=cpu."
        )


def _keep_freed_memory() -> None:
    """Stop glibc from handing a step's buffers back to the kernel, to be faulted in at the next."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for option, megabytes in ((trim_threshold, 256), (top_pad, 64), (mmap_threshold, 32)):
            ctypes.CDLL(None).mallopt(option, megabytes * 2**20)


@contextlib.contextmanager
def _muted_stderr() -> Iterator[None]:
    """Drop what native code writes to stderr: TensorFlow greets before it reads its log level."""
    sys.stderr.flush()
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("w") as null:
            os.dup2(null.fileno(), 2)
            yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
