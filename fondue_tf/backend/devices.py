"""Which backend and hardware do the work."""

import functools
import os
import platform
from pathlib import Path
from typing import Any, TypeAlias

Tensor: TypeAlias = Any

DEVICES = ("auto", "cpu", "gpu")

OUT_OF_MEMORY = "Out of memory. Lower --batch_size or --max_samples, or use smaller images."


def name() -> str:
    """The Keras backend in use: `tensorflow` or `jax`."""
    import keras

    return str(keras.backend.backend())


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
