"""Refusing a read that can't fit in memory, before the kernel kills the process for it."""

import contextlib
from pathlib import Path

import psutil

from fondue_tf.errors import ResourceError

USE_LESS = "Use a sample of its rows, fewer columns, or a machine with more memory."

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_ALWAYS_FITS = 2**20


def free_memory() -> int:
    """Return the bytes that this process can still take, within its container's limit."""
    free = psutil.virtual_memory().available
    for limit in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # No limit is written as "max".
            free = min(free, int(Path(limit).read_text()) - psutil.Process().memory_info().rss)
    return max(free, 0)


def check_memory(needed: float, name: object, remedy: str = USE_LESS) -> None:
    """Refuse to read `name` if that needs more bytes than are free."""
    if needed > _ALWAYS_FITS and needed > (free := free_memory()):
        raise ResourceError(
            f"Reading {name} needs about {_size(needed)} of memory, and {_size(free)} is free. "
            f"{remedy}"
        )


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.0f} MB"
