"""The switches that apply to a whole process, which must be set before Keras is imported."""

import ctypes
import gc
import os
import platform

from fondue_tf.backend.devices import DEVICES, gpu_names, load, name
from fondue_tf.errors import ResourceError, check_choice

_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def allow_memory_growth() -> None:
    """Have the backend take GPU memory as it needs it, unless the environment says otherwise."""
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def configure_process(device: str = "auto") -> None:
    """Set the process-wide switches that the `fondue` command sets. Call it before using Keras.

    They turn on oneDNN, keep freed memory for the next step, collect garbage less often, and
    quieten TensorFlow's log.

    Args:
        device: `auto`; `cpu`, which hides every GPU; or `gpu`, which fails if there is none.
    """
    check_choice("device", device, DEVICES)
    os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    # TensorFlow leaves oneDNN off on AMD processors, though its convolutions are faster there too.
    if platform.machine().lower() in ("x86_64", "amd64"):
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    _keep_freed_memory()
    # Importing TensorFlow makes a million objects, which Python would walk again and again.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
        os.environ["JAX_PLATFORMS"] = "cpu"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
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
