"""Writes that a reader sees whole or not at all."""

import contextlib
import functools
import json
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fondue_tf import errors
from fondue_tf.records.base import jsonable

writing = functools.partial(errors.writing, elsewhere="another --run_dir")


@contextlib.contextmanager
def replacing(
    path: Path, elsewhere: str = "another --run_dir", *, locked: bool = False
) -> Iterator[Path]:
    """Give a temporary path to write to, which takes the place of `path` once it is on the disk.

    Each writer has a name of its own. One that has `locked` the folder always uses the same name,
    so that kills leave no heap of temporary files.
    """
    own = "" if locked else f"{uuid.uuid4().hex}-"
    temporary = path.with_name(f".partial-{own}{path.name}")  # Keras goes by the extension.
    with writing(path, elsewhere=elsewhere):
        path.parent.mkdir(parents=True, exist_ok=True)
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
