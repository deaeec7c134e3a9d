"""One process to a run folder."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import filelock

from fondue_tf.backend import locks
from fondue_tf.errors import RunError
from fondue_tf.records import files
from fondue_tf.runs import atomic


@contextlib.contextmanager
def locked(folder: Path, wait: bool = False) -> Iterator[None]:
    """Make the folder and hold its lock."""
    with atomic.writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = locks.acquire(folder / files.LOCK, -1 if wait else 0)
        except filelock.Timeout:
            raise RunError(
                f"Another process is running in {folder}. Wait for it to end, or give another "
                "--run_dir."
            ) from None
    try:
        yield
    finally:
        lock.release()
