"""Finds out which backend and hardware do the work."""

import contextlib
import functools
import logging
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

Tensor: TypeAlias = Any

DEVICES = ("auto", "cpu", "gpu")

OUT_OF_MEMORY = "Out of memory. Lower --batch_size or --max_samples, or use smaller images."


def name() -> str:
    """Return the Keras backend in use: `tensorflow` or `jax`."""
    import keras

    return str(keras.backend.backend())


@functools.cache
def gpu_names() -> list[str]:
    """List the GPUs that the backend can use."""
    if name() == "jax":
        import jax

        return [device.device_kind for device in jax.devices() if device.platform == "gpu"]
    import tensorflow as tf

    details = map(tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU"))
    return [detail.get("device_name", "GPU") for detail in details]


def load() -> None:
    """Import Keras and find the devices, in silence unless TF_CPP_MIN_LOG_LEVEL asks for a log.

    On a machine with no GPU, importing TensorFlow prints a page of harmless errors.
    """
    if is_loaded():
        return
    is_quiet = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "3"
    with _muted_stderr() if is_quiet else contextlib.nullcontext():
        gpu_names()
    if is_quiet:  # TensorFlow warns of needless retracing when several models are trained.
        logging.getLogger("tensorflow").setLevel(logging.ERROR)


def prefers_xla(convolutional: bool) -> bool:
    """Say whether XLA is the fastest path for a network. On a CPU, oneDNN convolves faster."""
    return not convolutional or name() == "jax" or bool(gpu_names())


def replicas() -> int:
    """Count the devices among which a strategy of `tf.distribute` is now splitting each batch."""
    if name() != "tensorflow":
        return 1
    import tensorflow as tf

    return int(tf.distribute.get_strategy().num_replicas_in_sync)


def cores() -> list[int]:
    """List the cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def cpu_count() -> int:
    """Count the cores that this process may run on."""
    return len(cores())


def is_loaded() -> bool:
    """Say whether Keras has been imported, so that using the backend costs no more seconds."""
    return "keras" in sys.modules


def nvidia_cards() -> list[str]:
    """List the NVIDIA cards that the driver shows, without importing the backend.

    The list is empty if `CUDA_VISIBLE_DEVICES` hides them all, as `--device=cpu` does.
    """
    program = shutil.which("nvidia-smi")
    first_visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0").strip()
    if not program or not first_visible.startswith((*"0123456789", "GPU-", "MIG-")):
        return []
    command = [program, "--query-gpu=name", "--format=csv,noheader"]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):  # A login node has the program but no driver.
        return []
    return [line.strip() for line in done.stdout.splitlines() if line.strip()]


def unused_gpu_warning() -> str | None:
    """Return a warning with the remedy if the machine has a card that the backend can't load."""
    if gpu_names() or not (cards := nvidia_cards()):
        return None
    if name() == "jax":
        remedy = "Install JAX's CUDA build: pip install 'jax[cuda12]'."
    elif sys.platform == "win32":
        remedy = "TensorFlow has no GPU support on Windows itself: run fondue under WSL 2."
    else:
        remedy = (
            "Install the CUDA libraries: pip install 'tensorflow[and-cuda]', or `make GPU=1 "
            "install`. If they are installed, run with TF_CPP_MIN_LOG_LEVEL=0 and "
            "TF_CPP_VMODULE=dso_loader=1 to see which one doesn't load."
        )
    return (
        f"This machine has a GPU ({cards[0]}), but {name()} can't use it, so the work runs on the "
        f"CPU. {remedy} To use the CPU without this warning, pass --device=cpu."
    )


@functools.cache
def describe_device(*, gpu: bool = True) -> str:
    """Name the hardware that does the work, such as `NVIDIA A100` or `AMD EPYC, 2 cores`.

    Args:
        gpu: Pass False for work that NumPy did. That names the processor, and imports no backend.
    """
    if gpu:
        load()
        if gpus := gpu_names():
            return gpus[0]
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    count = cpu_count()
    return f"{models[0] if models else platform.machine()}, {count} core{'s' * (count > 1)}"


def is_out_of_memory(error: BaseException) -> bool:
    """Say whether an error means that the host or the device ran out of memory."""
    return (
        isinstance(error, MemoryError)
        or type(error).__name__ == "ResourceExhaustedError"
        or "RESOURCE_EXHAUSTED" in str(error)
        # TensorFlow says this when a copy to the GPU finds no room.
        or "Dst tensor is not initialized" in str(error)
    )


@contextlib.contextmanager
def _muted_stderr() -> Iterator[None]:
    """Silence native code's stderr, where TensorFlow logs before it reads its log level."""
    sys.stderr.flush()
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("w") as null:
            os.dup2(null.fileno(), 2)
            yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
