"""Writes that a reader sees whole or not at all."""

import contextlib
import functools
import json
import os
import platform
import time
import uuid
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil

from fondue_tf import errors
from fondue_tf.records.base import jsonable

_HOST = f"{zlib.crc32(platform.node().encode()):08x}"
_ABANDONED = 24 * 3600  # seconds, after which another machine's writer is taken for dead

writing = functools.partial(errors.writing, elsewhere="another --run_dir")


@contextlib.contextmanager
def replacing(
    path: Path, elsewhere: str = "another --run_dir", *, locked: bool = False
) -> Iterator[Path]:
    """Give a temporary path to write to, which takes the place of `path` once it is on the disk.

    Each writer has a name of its own. One that has `locked` the folder always uses the same name,
    and any other clears away what killed processes have left in the folder.
    """
    own = "" if locked else f"{_HOST}-{os.getpid()}-{uuid.uuid4().hex[:8]}-"
    temporary = path.with_name(f".partial-{own}{path.name}")  # Keras goes by the extension.
    with writing(path, elsewhere=elsewhere):
        path.parent.mkdir(parents=True, exist_ok=True)
        for left in () if locked else path.parent.glob(f".partial-{'?' * len(_HOST)}-*"):
            with contextlib.suppress(OSError, ValueError):
                _, host, writer, _ = left.name.split("-", 3)
                is_dead = not psutil.pid_exists(int(writer)) and host == _HOST
                if is_dead or time.time() - left.stat().st_mtime > _ABANDONED:
                    left.unlink()
        try:
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


def write_json(path: Path, value: Any, *, locked: bool = False) -> None:
    """Write a JSON file."""
    with replacing(path, locked=locked) as temporary:
        temporary.write_text(json.dumps(jsonable(value), indent=2) + "\n", encoding="utf-8")


def append_line(path: Path, value: Any) -> None:
    """Add a line to a JSON Lines file, after dropping a last line that a crash left unfinished."""
    with writing(path), path.open("ab+") as file:
        file.seek(0)
        file.truncate(file.read().rfind(b"\n") + 1)
        file.write(json.dumps(jsonable(value)).encode() + b"\n")
        file.flush()
        os.fsync(file.fileno())
