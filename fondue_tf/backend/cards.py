"""Asks the NVIDIA driver how large the card in use is, which TensorFlow can't say."""

import functools
import subprocess

from fondue_tf.backend import devices

_USUAL_BYTES = 2**33  # 8 GiB, assumed if the driver is silent: a small card or a MIG slice.


@functools.cache
def gpu_memory() -> int:
    """Return the memory of the GPU in use, in bytes, or 8 GiB if the driver doesn't report it.

    `nvidia-smi` lists every card, whatever `CUDA_VISIBLE_DEVICES` hides, and may number them in
    another order than CUDA does. So the card is found by the name that the backend gives it.
    """
    command = ["nvidia-smi", "--query-gpu=name,memory.total", "--format=csv,noheader,nounits"]
    in_use = devices.gpu_names()[:1]
    try:
        lines = subprocess.check_output(command, text=True, timeout=10).splitlines()
        cards = [line.rpartition(",") for line in lines]
        return 2**20 * min(int(size) for name, _, size in cards if name.strip() in in_use)
    except (OSError, ValueError, subprocess.SubprocessError):
        return _USUAL_BYTES
