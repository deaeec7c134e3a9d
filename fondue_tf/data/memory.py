"""Refusing a read that can't fit in memory, before the kernel kills the process for it."""

import contextlib
from pathlib import Path

import psutil

from fondue_tf.errors import ResourceError

USE_LESS = "Use a sample of its rows, fewer columns, or a machine with more memory."

_MEMBERSHIPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_ALWAYS_FITS = 2**20


def free_memory() -> int:
    """Return the bytes that this process can still take, within `ulimit` and its control groups."""
    process = psutil.Process()
    used, free = process.memory_info(), [psutil.virtual_memory().available]
    if hasattr(psutil, "RLIMIT_AS"):
        caps = {psutil.RLIMIT_AS: "vms", psutil.RLIMIT_DATA: "data"}
        limits = ((process.rlimit(cap)[0], getattr(used, part)) for cap, part in caps.items())
        free += [limit - taken for limit, taken in limits if limit != psutil.RLIM_INFINITY]
    for line in _MEMBERSHIPS.read_text().splitlines() if _MEMBERSHIPS.exists() else ():
        _, controller, name = line.split(":", 2)
        group, file = (
            Path(name.lstrip("/")),
            "memory.limit_in_bytes" if controller else "memory.max",
        )
        for folder in (group, *group.parents):  # SLURM limits the job, above each of its steps.
            with contextlib.suppress(OSError, ValueError):  # No limit is written as "max".
                free.append(int((_GROUPS / controller / folder / file).read_text()) - used.rss)
    return max(min(free), 0)


def check_memory(needed: float, name: object, remedy: str = USE_LESS) -> None:
    """Refuse to read `name` if that needs more bytes than are free."""
    if needed > _ALWAYS_FITS and needed > (free := free_memory()):
        raise ResourceError(
            f"Reading {name} needs about {_size(needed)} of memory, and {_size(free)} is free. "
            f"{remedy}"
        )


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.0f} MB"
