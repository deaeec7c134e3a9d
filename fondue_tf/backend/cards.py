"""Asks the NVIDIA driver how large its cards are, which TensorFlow can't say."""

import functools
import subprocess

_USUAL_BYTES = 2**33


@functools.cache
def gpu_memory() -> int:
    """Return the bytes of the smallest card, or those of a small one if the driver won't say."""
    command = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
    try:
        return 2**20 * min(map(int, subprocess.check_output(command, timeout=10).split()))
    except (OSError, ValueError, subprocess.SubprocessError):
        return _USUAL_BYTES
