"""One process at a time, on any disk."""

import errno
from pathlib import Path

import filelock

_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, 524)  # 524 is the kernel's ENOTSUPP.
_LEASE = 30.0  # seconds


def acquire(path: Path, timeout: float) -> filelock.BaseFileLock:
    """Take a lock, or raise `filelock.Timeout` after `timeout` seconds, which may be −1 for never.

    The kernel frees it however the process ends. On a disk without locks it is a file that its
    holder keeps renewing, so that the file of a killed job blocks the next only for a while.
    """
    lock: filelock.BaseFileLock = filelock.FileLock(path, fallback_to_soft=False)
    try:
        lock.acquire(timeout)
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
        lock = filelock.SoftFileLease(f"{path}-lease", lease_duration=_LEASE)
        lock.acquire(timeout if timeout < 0 else max(timeout, 1.5 * _LEASE))
    return lock
