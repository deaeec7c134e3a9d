"""Where an output may go."""

import contextlib
import hashlib
import os
import warnings
from collections.abc import Callable
from pathlib import Path

from fondue_tf.errors import ConfigError, FondueError, RunError
from fondue_tf.readers.sources import reader_of
from fondue_tf.runs import atomic, load_run

SUFFIXES = (".npy", ".csv", ".parquet", ".png", ".h5ad")


def default_output(command: str, run_dir: str, source: str | None, shape: tuple[int, ...]) -> str:
    """Name a file beside the model: a grid where the output is images, and otherwise a CSV.

    The first source to use a name keeps it, so jan/data.csv and feb/data.csv get different files.
    """
    folder = _folder(run_dir)
    suffix = (
        "png" if len(shape) == 3 and command in ("reconstruct", "sample", "traverse") else "csv"
    )
    if source is None:
        return str(folder / f"{command}.{suffix}")
    origin = Path(source).expanduser().resolve()
    owner = _owner(source)
    for stem in (origin.stem, f"{origin.parent.name}-{origin.stem}", f"{origin.stem}-{owner}"):
        path = folder / f"{stem.replace(':', '-')}-{command}.{suffix}"
        if not path.exists() or (_claim(path).exists() and _claim(path).read_text() == owner):
            break
    return str(path)


def claim(path: Path, source: str) -> None:
    """Note which source a default output was written for."""
    with atomic.writing(path, elsewhere="an --output"):
        _claim(path).write_text(_owner(source))


def _claim(path: Path) -> Path:
    return path.with_name(f".{path.name}.source")


def _owner(source: str) -> str:
    return hashlib.sha256(os.fsencode(Path(source).expanduser().resolve())).hexdigest()[:12]


def check_output(output: str, run_dir: str, source: str | None) -> Path:
    """Refuse an output of unknown type, or one that would overwrite or become part of an input."""
    path = Path(output).expanduser()
    if path.suffix.lower() not in SUFFIXES or path.is_dir():
        raise ConfigError(f"--output must be a file ending in {', '.join(SUFFIXES)}; got {output}.")
    origin = Path(source).expanduser() if source else None
    if origin and origin.exists():
        if path.exists() and path.samefile(origin):
            raise ConfigError(
                f"--output is the input, {source}, which would be lost. Give another."
            )
        if origin.resolve() in path.resolve().parents and _is_part(path, origin):
            raise ConfigError(
                f"--output is inside {source}, where it would replace a part of the data or be "
                "read as one. Give a path outside that folder."
            )
    name = _training_name(run_dir)
    folders = (folder for folder in path.resolve().parents if folder.name == name)
    if path.exists() and (path.name == name or any(_is_part(path, each) for each in folders)):
        raise ConfigError(
            f"--output is {output}, and the model was trained on {name}, which would be lost. "
            "Give another."
        )
    return path


def check_not_data(path: Path, run_dir: str, read: Callable[[Path], object]) -> None:
    """Refuse to overwrite a file that could be the training data, if no run folder names that.

    Any file that `read` accepts as input for the model could be.
    """
    if not path.exists() or _training_name(run_dir):
        return
    try:
        with warnings.catch_warnings(action="ignore"):
            read(path)
    except FondueError:
        return
    raise ConfigError(
        f"{path} could be the data that the model was trained on, which would be lost. Remove it, "
        "or give another --output."
    )


def _folder(run_dir: str) -> Path:
    return Path(run_dir) if Path(run_dir).is_dir() else Path(run_dir).parent


def _training_name(run_dir: str) -> str | None:
    with contextlib.suppress(RunError):
        return load_run(run_dir).config["data"]["name"]
    return None


def _is_part(path: Path, folder: Path) -> bool:
    """Tell whether a file inside a folder of data would spoil it."""
    reader = reader_of(folder)
    if reader and reader.kind == "images":
        return path.suffix.lower() == ".png"
    return bool(reader and reader.kind == "table") or (path.exists() and path.suffix == ".csv")
