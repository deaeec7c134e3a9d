"""One process to a run folder."""

import contextlib
import errno
from collections.abc import Iterator
from pathlib import Path

import filelock

from fondue_tf.errors import RunError, RunWarning, warn
from fondue_tf.records import files
from fondue_tf.runs import atomic

_NO_LOCKS = (
    errno.ENOSYS,
    errno.ENOLCK,
    errno.EOPNOTSUPP,
    524,
)  # The last is the kernel's ENOTSUPP.


@contextlib.contextmanager
def locked(folder: Path, wait: bool = False) -> Iterator[None]:
    """Make the folder and hold its lock, which the kernel frees however the process ends."""
    # A soft lock is only a file, and that of a job killed on another node would block for ever.
    lock = filelock.FileLock(folder / files.LOCK, -1 if wait else 0, fallback_to_soft=False)
    with atomic.writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise RunError(
                f"Another process is running in {folder}. Wait for it to end, or give another "
                "--run_dir."
            ) from None
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            warn(f"{folder} is on a disk without locks. Run only one process in it.", RunWarning)
    try:
        yield
    finally:
        lock.release()
